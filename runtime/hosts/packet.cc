// A packet is its sizes, a protocol buffer of its fields, and its bytes.
#include "runtime/hosts/packet.h"

#include <array>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace pumice {
namespace {

// The receiver always has a frame ready, so what fits in one needs no round trip before it is sent.
constexpr size_t kFrameBytes = 16 << 10;

enum PacketField : uint32_t { kKind = 1, kDevice, kNumber, kFrom, kTo, kLine, kRound, kCode, kText };

struct PacketSizes {
  uint64_t fields = 0;
  uint64_t bytes = 0;
  uint64_t is_whole = 0;  // Else the fields and the bytes each follow by themselves.
};

std::string write_fields(const Packet& packet) {
  std::string fields;
  protozero::pbf_writer writer(fields);
  writer.add_int64(kKind, static_cast<int>(packet.kind));
  for (int64_t device : packet.call.devices) writer.add_int64(kDevice, device);
  writer.add_int64(kNumber, packet.call.number);
  writer.add_int64(kFrom, packet.route.from);
  writer.add_int64(kTo, packet.route.to);
  writer.add_int64(kLine, packet.route.line);
  for (int64_t round : packet.rounds) writer.add_int64(kRound, round);
  if (packet.failure) {
    writer.add_int64(kCode, static_cast<int>(packet.failure->code()));
    writer.add_string(kText, packet.failure->what());
  }
  return fields;
}

Packet read_fields(protozero::pbf_reader reader) {
  Packet packet;
  Code code = Code::kInternal;
  while (reader.next()) {
    switch (reader.tag()) {
      case kKind: packet.kind = static_cast<Packet::Kind>(reader.get_int32()); break;
      case kDevice: packet.call.devices.push_back(reader.get_int64()); break;
      case kNumber: packet.call.number = reader.get_int64(); break;
      case kFrom: packet.route.from = reader.get_int32(); break;
      case kTo: packet.route.to = reader.get_int32(); break;
      case kLine: packet.route.line = reader.get_int64(); break;
      case kRound: packet.rounds.push_back(reader.get_int64()); break;
      case kCode: code = static_cast<Code>(reader.get_int32()); break;
      case kText: packet.failure = Error(code, reader.get_string()); break;
      default: reader.skip();
    }
  }
  const auto is_member = [&](int member) { return member >= 0 && member < std::ssize(packet.call.devices); };
  if (packet.kind != Packet::Kind::kFarewell && !(is_member(packet.route.from) && is_member(packet.route.to))) {
    fail(Code::kDataLoss, "a packet names a device that is not in its call");
  }
  return packet;
}

}  // namespace

void send_packet(Wire& wire, const Packet& packet) {
  const std::string fields = write_fields(packet);
  PacketSizes sizes{fields.size(), static_cast<uint64_t>(packet.size)};
  sizes.is_whole = packet.kind != Packet::Kind::kFarewell && sizeof sizes + sizes.fields + sizes.bytes <= kFrameBytes;
  std::string frame(reinterpret_cast<const char*>(&sizes), sizeof sizes);
  if (sizes.is_whole) frame.append(fields).append(packet.bytes.get(), packet.bytes.get() + packet.size);
  wire.send(frame.data(), frame.size());
  if (sizes.is_whole) return;
  wire.send(fields.data(), fields.size());
  if (packet.size > 0) wire.send(packet.bytes.get(), packet.size);
}

Packet receive_packet(Wire& wire) {
  std::array<char, kFrameBytes> frame;
  wire.receive(frame.data(), frame.size());
  PacketSizes sizes;
  std::memcpy(&sizes, frame.data(), sizeof sizes);
  std::span<const char> unread = std::span(frame).subspan(sizeof sizes);
  const auto read = [&](void* to, size_t size) {
    if (size == 0) return;
    if (!sizes.is_whole) return wire.receive(to, size);
    if (size > unread.size()) fail(Code::kDataLoss, "a packet is longer than its frame");
    std::memcpy(to, unread.data(), size);
    unread = unread.subspan(size);
  };
  std::string fields(sizes.fields, '\0');
  read(fields.data(), fields.size());
  Packet packet = read_fields(protozero::pbf_reader(fields));
  packet.size = static_cast<int64_t>(sizes.bytes);
  packet.bytes = allocate_host_bytes(packet.size);
  read(packet.bytes.get(), sizes.bytes);
  return packet;
}

}  // namespace pumice
