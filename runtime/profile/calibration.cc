#include "runtime/profile/calibration.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "compiler/compile.h"
#include "graph/builder.h"
#include "runtime/disk_cache.h"
#include "runtime/executable.h"
#include "runtime/executor.h"
#include "runtime/system.h"

namespace pumice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PeakRates, flops, matmul_flops, transcendentals, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimestampCost, added_to_launch, shortest_launch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Calibration, peak, timestamp_cost)

namespace {

constexpr int kCacheVersion = 2;  // Rises with the form of the entry, and with the method.
constexpr int kTrials = 4;
constexpr double kLongestTrialSeconds = 0.02;
constexpr int64_t kFirstSide = 128, kLargestSide = 4096;
constexpr int64_t kLargestStreamedSide = 8192;  // 256 MiB, which is past every cache.
constexpr int64_t kShortLaunches = 512;
constexpr uint8_t kInputByte = 0x3c;  // In each float type, a normal number that is not far from 1.

using Formula = Value (*)(Builder& builder, Value input);

Value negated(Builder& builder, Value x) { return builder.elementwise(Op::kNegate, {x}); }

Value squared_matrix(Builder& builder, Value x) {
  return builder.add_value(Op::kDotGeneral, {x, x}, x.shape(),
                           DotAttrs{.lhs_contracting = {1}, .rhs_contracting = {0}});
}

// Sums several chains of steps, which keep a core busy while each waits for its last result.
template <typename Step>
Value chains(Builder& builder, Value x, int count, int length, Step step) {
  Value start = x, sum = x;
  for (int chain = 0; chain < count; ++chain) {
    Value value = start = builder.elementwise(Op::kAdd, {start, x});
    for (int i = 0; i < length; ++i) value = step(value);
    sum = builder.elementwise(Op::kAdd, {sum, value});
  }
  return sum;
}

Value polynomials(Builder& builder, Value x) {
  return chains(builder, x, 8, 16, [&](Value value) {
    return builder.elementwise(Op::kAdd, {builder.elementwise(Op::kMultiply, {value, x}), x});
  });
}

Value exponentials(Builder& builder, Value x) {
  return chains(builder, x, 4, 4,
                [&](Value value) { return builder.elementwise(Op::kExponential, {negated(builder, value)}); });
}

Plan plan_for(Formula formula, const Shape& shape, const DeviceInfo& device) {
  Module module{"calibration", std::make_unique<Computation>(), {Donation{}}};
  Builder builder(*module.entry);
  builder.finish({formula(builder, builder.parameter(shape))});
  return compile(module, device);
}

// A plan of one parameter, ready to be timed.
class Trial {
 public:
  Trial(Device& device, Plan plan) : executable_(device, std::make_shared<const Plan>(std::move(plan))) {
    const Shape& shape = executable_.plan().parameter_shapes[0];
    const std::vector<uint8_t> bytes(shape.bytes(), kInputByte);
    Upload upload = device.upload({bytes.data(), shape, {}});
    upload.host_released.wait();
    input_ = std::move(upload.buffer);
  }

  double device_seconds() const {
    int64_t nanoseconds = 0;
    const auto note = [&](const CallProfile& call) {
      nanoseconds = call.counters.nanoseconds[executable_.plan().root.slot];
    };
    run(std::make_shared<const ProfileRequest>(ProfileRequest{{note}}));
    return static_cast<double>(nanoseconds) * 1e-9;
  }

  double unprofiled_seconds() const {
    const auto start = std::chrono::steady_clock::now();
    run(nullptr);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  double best(double (Trial::*seconds)() const) const {
    double least = std::numeric_limits<double>::max();
    for (int trial = 0; trial < kTrials; ++trial) least = std::min(least, (this->*seconds)());
    return least;
  }

 private:
  void run(std::shared_ptr<const ProfileRequest> request) const {
    Buffer* const argument = input_.get();
    const Execution execution = executable_.execute({&argument, 1}, {}, std::move(request));
    if (const Outcome& failure = execution.done.wait()) throw *failure;
  }

  Executable executable_;
  std::unique_ptr<Buffer> input_;
};

// A formula of a square array, whose work grows with this power of the side.
struct Benchmark {
  Formula formula;
  DType dtype = DType::kF32;
  int power = 2;
  int64_t side = kFirstSide;
  int64_t largest_side = kLargestSide;
};

// Gives the effort of one second, at the largest side that is still quick, which it leaves in the benchmark.
Effort measure_rate(Device& device, Benchmark& benchmark) {
  const int64_t most_bytes = std::min(device.info().max_allocation_bytes, device.limits().memory_bytes / 16);
  while (true) {
    const int64_t side = benchmark.side;
    Plan plan = plan_for(benchmark.formula, {benchmark.dtype, {side, side}}, device.info());
    Effort effort;
    for (const Slot& slot : plan.slots) effort.add(slot.effort);
    const double seconds = Trial(device, std::move(plan)).best(&Trial::device_seconds);

    const auto is_fit = [&](int64_t larger) {
      return larger <= benchmark.largest_side && Shape{benchmark.dtype, {larger, larger}}.bytes() <= most_bytes &&
             seconds * std::pow(larger / side, benchmark.power) <= kLongestTrialSeconds;
    };
    while (is_fit(2 * benchmark.side)) benchmark.side *= 2;
    if (benchmark.side > side) continue;
    Effort rate;
    rate.add(effort, 1 / seconds);
    return rate;
  }
}

PeakRates measure_peak_rates(Device& device) {
  Benchmark arithmetic{polynomials}, functions{exponentials}, matmul{.formula = squared_matrix, .power = 3};
  Benchmark memory{.formula = negated, .largest_side = kLargestStreamedSide};
  PeakRates peak{.flops = measure_rate(device, arithmetic).flops(),
                 .transcendentals = measure_rate(device, functions).transcendentals,
                 .bytes = measure_rate(device, memory).bytes};
  for (size_t type = 0; type < kMatmulTypes.size(); ++type) {
    matmul.dtype = kMatmulTypes[type];
    peak.matmul_flops[type] = measure_rate(device, matmul).flops();
  }
  return peak;
}

// Runs one tiny kernel over and over, with timestamps and without.
TimestampCost measure_timestamp_cost(Device& device) {
  Plan plan = plan_for(negated, {DType::kF32, {1}}, device.info());
  const Thunk once = plan.root;
  plan.root.step = SequenceThunk{std::vector(kShortLaunches, once)};
  const Trial trial(device, std::move(plan));
  const double timed = trial.best(&Trial::device_seconds) * 1e9 / kShortLaunches;
  const double untimed = trial.best(&Trial::unprofiled_seconds) * 1e9 / kShortLaunches;
  return {.added_to_launch = std::max(timed - untimed, 0.0), .shortest_launch = untimed};
}

}  // namespace

bool ProfiledDevice::has_timestamps() const { return device_.limits().has_timestamps; }

const Calibration& ProfiledDevice::calibration() {
  const std::lock_guard lock(mutex_);
  if (calibration_) return *calibration_;
  // The rates are those of this build's kernels.
  std::error_code ignored;
  const auto built = std::filesystem::last_write_time(own_library_path(), ignored).time_since_epoch().count();
  const std::string key = fmt::format("rates {}\n{}\n{}\n{}\n{} {} {}", kCacheVersion, label_.executor, label_.name,
                                      label_.driver, device_.info().compute_units, device_.options().check, built);
  const DiskCache cache(device_.options().rates_directory);
  if (const std::optional<std::string> kept = cache.find(key)) {
    return calibration_.emplace(nlohmann::json::parse(*kept).get<Calibration>());
  }
  calibration_ = {measure_peak_rates(device_), measure_timestamp_cost(device_)};
  cache.store(key, nlohmann::json(*calibration_).dump());
  return *calibration_;
}

}  // namespace pumice
