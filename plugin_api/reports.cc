#include "plugin_api/reports.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "compiler/memory/explanation.h"
#include "plugin_api/backends.h"
#include "runtime/bridges.h"
#include "runtime/transfer_totals.h"

namespace pumice::plugin {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

// Names come from users and drivers, so bytes that are not UTF-8 are replaced.
std::string finish(Json report) {
  report["version"] = kReportVersion;
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename Range, typename Describe>
Json each(const Range& items, Describe describe) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(describe(item));
  return array;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string describe_matrix(const MatrixShape& shape) {
  return fmt::format("{}x{}x{} {} into {}", shape.m, shape.n, shape.k, dtype_name(shape.input),
                     dtype_name(shape.accumulator));
}

Json describe_device(const FoundDevice& device) {
  const DeviceInfo& info = device.info;
  const Json features = {{"driver", device.driver},
                         {"kernel_family", info.family == KernelFamily::kGpu ? "gpu" : "cpu"},
                         {"memory_bytes", device.memory_bytes},
                         {"max_allocation_bytes", info.max_allocation_bytes},
                         {"shared_memory_bytes", info.shared_bytes},
                         {"max_group_size", info.max_group_size},
                         {"subgroup_size", info.subgroup_size},
                         {"int64", info.has_int64},
                         {"float64", info.has_f64},
                         {"matrix_shapes", each(info.matrix_shapes, describe_matrix)}};
  return {{"name", info.name},
          {"is_gpu", !device.is_cpu},
          {"problem", text_or_null(device.problem)},
          {"features", features},
          {"notes", device.notes}};
}

Json describe_backend(const Backend& backend) {
  const Discovery discovery = backend.find_devices();
  return {{"name", backend.name},
          {"problem", text_or_null(discovery.problem)},
          {"devices", each(discovery.devices, describe_device)}};
}

Json describe_shape(const Shape& shape) { return {{"type", dtype_name(shape.dtype)}, {"shape", shape.dims}}; }

Json describe_slot(const Slot& slot) {
  return {{"name", slot.name},
          {"category", slot.category},
          {"charged_to", slot.charged_to < 0 ? Json() : Json(slot.charged_to)}};
}

Json with_location(Json fields, const SourceLocation* location) {
  fields["file"] = location ? location->file : "";
  fields["line"] = location ? location->line : 0;
  return fields;
}

Json describe_gathered(const GatheredOperation& operation) {
  return with_location({{"name", operation.name}}, operation.location.get());
}

Json describe_plan(const std::shared_ptr<const Plan>& plan) {
  return {{"name", plan->name},
          {"parameters", each(plan->parameter_shapes, describe_shape)},
          {"results", each(plan->result_shapes, describe_shape)},
          {"argument_bytes", plan->memory.argument_bytes},
          {"result_bytes", plan->memory.result_bytes},
          {"alias_bytes", plan->memory.alias_bytes},
          {"constant_bytes", plan->memory.constant_bytes},
          {"temp_bytes", plan->memory.temp_bytes},
          {"copies", plan->copies},
          {"kernels", plan->kernels.size()},
          {"slots", each(plan->slots, describe_slot)},
          {"devices", plan->devices},
          {"gathered", each(plan->gathered, describe_gathered)}};
}

Json describe_step(const MemoryExplanation::Step& step) {
  return with_location({{"name", step.name}, {"last", step.last}, {"live_bytes", step.live_bytes}}, step.location);
}

Json describe_array(const MemoryExplanation::Array& array) {
  Json fields = {{"name", array.name}, {"scope", array.location->scope}};
  fields.update(describe_shape(array.shape));
  fields["live"] = each(array.live, [](Interval interval) { return Json::array({interval.start, interval.end}); });
  return with_location(std::move(fields), array.location);
}

Json describe_buffer(const MemoryExplanation::Buffer& buffer) {
  return {{"kind", buffer.kind},
          {"bytes", buffer.slice.bytes},
          {"allocation", buffer.slice.allocation},
          {"offset", buffer.slice.offset},
          {"arrays", each(buffer.arrays, describe_array)},
          {"sharing", buffer.sharing}};
}

Json describe_copy(const MemoryExplanation::Copy& copy) {
  const CopyReason& reason = copy.reason;
  return {{"step", copy.step},
          {"bytes", reason.copy->shape().bytes()},
          {"source", reason.source},
          {"purpose", reason.purpose},
          {"reason", reason.obstacle}};
}

Json describe_memory(const MemoryExplanation& memory) {
  return {{"peak_step", memory.peak},
          {"steps", each(memory.steps, describe_step)},
          {"buffers", each(memory.buffers, describe_buffer)},
          {"copies", each(memory.copies, describe_copy)}};
}

std::string modules_report(Json modules, const ModuleGroup& group = {}) {
  const auto describe_node = [&](int number) {
    const ModuleGroup::Node& node = group.nodes[number];
    return with_location({{"module", node.member}, {"name", op_info(node.step->op).short_name()}},
                         node.step->location.get());
  };
  const auto describe_set = [&](const std::vector<int>& set) { return each(set, describe_node); };
  const auto describe_channel = [&](const ModuleGroup::Channel& channel) -> Json {
    return {{"id", channel.id},
            {"send", describe_node(channel.send)},
            {"recv", describe_node(channel.recv)},
            {"arrays", each(group.nodes[channel.send].step->shapes, describe_shape)},
            {"nest", group.nest(channel.send)}};
  };
  return finish({{"modules", std::move(modules)},
                 {"companions", each(group.companions, describe_set)},
                 {"channels", each(group.channels, describe_channel)}});
}

}  // namespace

std::string devices_report() { return finish({{"executors", each(backends(), describe_backend)}}); }

std::string plans_report(std::span<const std::shared_ptr<const Plan>> plans) {
  return modules_report(each(plans, describe_plan));
}

std::string analysis_report(std::span<const Compilation> compilations, const ModuleGroup& group,
                            const DeviceInfo& device) {
  const auto describe_module = [&](const Compilation& compilation) {
    Json fields = describe_plan(compilation.plan);
    fields["memory"] =
        describe_memory(explain_memory(compilation.module, compilation.plan->slots, device.max_allocation_bytes));
    return fields;
  };
  return modules_report(each(compilations, describe_module), group);
}

std::string files_report(const std::vector<std::string>& names) { return finish({{"files", names}}); }

std::string handover_report(bool copied) { return finish({{"copied", copied}}); }

std::string transfers_report() {
  return finish({{"uploaded_bytes", transfer_totals.bytes_uploaded.load()},
                 {"downloaded_bytes", transfer_totals.bytes_downloaded.load()},
                 {"bridged_bytes", transfer_totals.bytes_bridged.load()},
                 {"refusals", bridge_refusals()}});
}

}  // namespace pumice::plugin
