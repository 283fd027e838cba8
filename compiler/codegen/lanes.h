// Index arithmetic that also knows how indices differ among the lanes of a SIMD register (DeviceInfo::simd_lanes).
#pragma once

#include <optional>
#include <set>

#include "compiler/codegen/index.h"

namespace pumice {

// common + fixed + stride * lane.
struct LaneRun {
  Index common;  // The same in all lanes, and never negative.
  Index fixed;   // Constant once the template's loops are unrolled, and never negative.
  int64_t stride = 0;
};

class LaneAlgebra : public IndexAlgebra {
 public:
  // Starts SIMD code, and gives the thread's lane. Where `all_run`, no lane skips what another does.
  Index start_lanes(int count, bool all_run);
  const Index& lane() const { return lane_; }
  int lanes() const { return count_; }  // 0 in other code.
  bool all_lanes_run() const { return all_run_; }

  Index common_variable(std::string name, int64_t extent);
  Index unrolled_variable(std::string name, int64_t extent);

  bool is_common(const Index& index) const { return depends_only_on(index, common_); }
  // What multiplies the lane, where the rest of the index is common.
  std::optional<int64_t> stride_of(const Index& index) const;
  std::optional<LaneRun> run_of(const Index& index) const;

 private:
  bool depends_only_on(const Index& index, const std::set<int>& variables) const;

  int count_ = 0;
  bool all_run_ = false;
  Index lane_;
  std::set<int> common_, unrolled_;
};

}  // namespace pumice
