#include "tests/conformance/exchange.h"

namespace conformance {
namespace {

constexpr std::string_view kExchange = R"(
func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
  %twice = stablehlo.add %a, %a : tensor<2xf32>
  %start = stablehlo.create_token : !stablehlo.token
  %sent = "stablehlo.send"(%a, %twice, %start) {is_host_transfer = true,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>}
      : (tensor<2xf32>, tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
  %got:2 = "stablehlo.recv"(%sent) {is_host_transfer = true,
      channel_handle = #stablehlo.channel_handle<handle = 2, type = 3>}
      : (!stablehlo.token) -> (tensor<2xf32>, !stablehlo.token)
  return %got#0 : tensor<2xf32>
})";

}  // namespace

Exchange::Exchange(const Session& session, std::string refusal) : refusal_(std::move(refusal)) {
  const auto compiled = session.try_compile(kExchange);
  call.status = compiled.status;
  if (!compiled.status.ok()) return;
  const auto on_receive = [](PJRT_CopyToDeviceStream* stream, void* self) {
    // The exchange may be gone as soon as it has the stream.
    std::promise(std::move(static_cast<Exchange*>(self)->opened_)).set_value(stream);
  };
  call = try_execute(Loaded(compiled.executable), {session.upload({1, 2})},
                     {.sends = {{1, this, on_send}}, .receives = {{2, this, on_receive}}});
}

PJRT_Error* Exchange::on_send(PJRT_Chunk* chunk, PJRT_CallbackError* make_error, size_t bytes, bool, void* self) {
  Exchange& exchange = *static_cast<Exchange*>(self);
  const auto* values = static_cast<const float*>(chunk->data);
  const size_t count = bytes / sizeof(float);
  exchange.sent.emplace_back(values, values + count);
  chunk->deleter(chunk->data, chunk->deleter_arg);
  if (exchange.refusal_.empty()) return nullptr;
  return (*make_error)(PJRT_Error_Code_ABORTED, exchange.refusal_.data(), exchange.refusal_.size());
}

Status add_chunk(PJRT_CopyToDeviceStream* stream, const Floats& values) {
  auto* copy = new Floats(values);
  const auto release = [](void*, void* owner) { delete static_cast<Floats*>(owner); };
  PJRT_Chunk chunk{copy->data(), copy->size() * sizeof(float), release, copy};
  return await(Event(CALL(CopyToDeviceStream_AddChunk, .stream = stream, .chunk = &chunk).transfer_complete));
}

}  // namespace conformance
