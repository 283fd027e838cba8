// Sizes for the templates of shaders/templates/linalg: how many threads a matrix gets, where it lies while they work,
// and how the steps are cut into launches.
#include <cfloat>
#include <cmath>

#include "compiler/codegen/linalg_recipes.h"
#include "compiler/codegen/maths_library.h"
#include "compiler/codegen/registers.h"
#include "compiler/codegen/sizing.h"
#include "compiler/codegen/templates.h"
#include "graph/float_format.h"

namespace pumice {
namespace {

using namespace linalg;

// A turn of a loop may wait a microsecond for memory, and a group cannot be cut for a watchdog.
constexpr int64_t kMostTurnsInLaunch = 1 << 17;
constexpr int64_t kMostTurnsInSharedMemory = 1 << 22;
constexpr int64_t kTurnsBetweenLoops = 32;  // In one step: for loops that end at once, and for votes.
constexpr int64_t kElementsPerThread = 16;
constexpr int64_t kRunLength = 8;
constexpr int64_t kLargestGpuTeam = 512;
constexpr int64_t kLeastSpread = 1 << 16;  // The elements whose pass outlasts a launch.

int64_t power_of_two_for(int64_t count) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(count)); }

// The threads of one matrix.
struct Crew {
  int64_t team = 1;   // One thread, or a whole group.
  int64_t parts = 1;  // The groups of a wide phase. With several, each phase is a launch.

  int64_t threads() const { return team * parts; }
};

class Planner {
 public:
  Planner(const Instruction& fusion, const DeviceInfo& device)
      : hero_(*heroes_of(fusion)[0]),
        device_(device),
        attrs_(hero_.as<LinalgAttrs>()),
        info_(routine_info(attrs_.routine)),
        sizes_(sizes_of(attrs_.routine, hero_.operands, hero_.shapes)),
        real_(part_type(sizes_.scalar)),
        matrices_(product(sizes_.batch)),
        recipe_(checked_recipe()),
        kernel_(fusion, device),
        hook_steps_(kernel_.hook_loop_steps()),
        turn_limit_(device.quirks.max_loop_steps ? device.quirks.max_loop_steps * 3 / 4 : kMostTurnsInLaunch),
        crew_(choose_crew()) {}

  Launches emit() {
    const int simd_lanes = kernel_.use_simd(recipe_.loads_by_lanes && crew_.team > 1 && chunks(crew_) == 1);
    define_numbers();
    define_sizes();
    std::string accessors = port_accessors();
    const int64_t cells = append_work_accessors(accessors);
    kernel_.define("ACCESSORS", accessors);
    kernel_.define("CELLS", fmt::format("{}u", cells));

    const int group_size = crew_.team > 1 ? static_cast<int>(crew_.team) : solo_group_size();
    const int64_t vote_cells = 2 * crew_.team / lanes(crew_);
    const bool fits_shared =
        (cells * (group_size / crew_.team) + vote_cells) * byte_width(real_) <= device_.shared_bytes;
    const int64_t turns = recipe_.steps * step_turns(crew_) + 2 * end_turns(crew_);
    const bool has_room = fits_shared && device_.quirks.max_loop_steps == 0;
    const bool one_launch = crew_.parts == 1 && turns <= (has_room ? kMostTurnsInSharedMemory : turn_limit_);
    const bool in_shared = one_launch && fits_shared && simd_lanes == 0;  // A register loads from buffers.
    kernel_.define("ONE_LAUNCH", one_launch);
    kernel_.define("IN_SHARED", in_shared);
    Launches emitted;
    if (!in_shared) {
      const int64_t overrun = simd_lanes * (recipe_.columns | 1) * byte_width(sizes_.scalar);
      const BufferRef scratch = emitted.add_scratch(matrices_ * cells * byte_width(real_) + overrun);
      kernel_.define("SCRATCH", kernel_.address(scratch, Access::kReadWrite));
    }

    const std::string own = fmt::format("linalg/{}", info_.name);
    std::vector<std::string_view> templates = {"linalg/scalar", "linalg/team", "linalg/walks"};
    templates.insert(templates.end(), recipe_.shared_templates.begin(), recipe_.shared_templates.end());
    templates.insert(templates.end(), {own, "linalg/run"});
    Launch launch = kernel_.finish(templates, group_size, ceil_div(matrices_ * crew_.team, group_size), 0);
    launch.kernel.name = info_.name;
    if (one_launch) {
      launch.work = work_of(launch, turns);
      emitted.launches.push_back(std::move(launch));
    } else if (crew_.parts > 1) {
      launch_phases(launch, emitted);
    } else {
      launch_steps(launch, emitted);
    }
    return emitted;
  }

 private:
  Recipe checked_recipe() const {
    const auto is_empty = [](Value value) { return value.shape().elements() == 0; };
    const std::optional<Recipe> recipe = recipe_for(attrs_.routine, sizes_);
    if (!recipe || std::ranges::any_of(hero_.operands, is_empty) || std::ranges::any_of(hero_.results(), is_empty)) {
      fail_at(hero_, Code::kInvalidArgument, "{} has no kernel for these operands", info_.name);
    }
    return *recipe;
  }

  bool on_cpu() const { return device_.family == KernelFamily::kCpu; }
  int64_t elements() const { return recipe_.rows * recipe_.columns; }
  int64_t longest_line() const { return std::max(recipe_.rows, recipe_.columns); }
  int64_t lanes(const Crew& crew) const { return std::min<int64_t>(device_.subgroup_size, crew.team); }
  int solo_group_size() const { return std::max(device_.subgroup_size, on_cpu() ? 8 : 32); }

  // The elements of a line that a thread takes in one turn. Short lines would waste most of a run.
  int64_t run_length() const {
    return device_.simd_lanes() > 0 && recipe_.rows > kRunLength * chunks(crew_) && crew_.team > 1 ? kRunLength : 1;
  }

  // The threads that share a column. Partial sums are added by each of them, so there they are fewer.
  int64_t chunks(const Crew& crew) const {
    if (recipe_.passes.matrix == 0) return 1;
    const auto most = recipe_.partial_sums > 0 ? static_cast<int64_t>(std::sqrt(recipe_.rows)) : recipe_.rows;
    return std::clamp<int64_t>(crew.threads() / recipe_.columns, 1, most);
  }

  // A driver counts the last test of a loop as a turn.
  int64_t step_turns(const Crew& crew) const {
    const Passes& passes = recipe_.passes;
    const int64_t sharing = chunks(crew);
    const int64_t sums = recipe_.partial_sums > 0 ? sharing : 0;
    const int64_t matrix =
        ceil_div(recipe_.columns * sharing, crew.threads()) * (ceil_div(recipe_.rows, sharing) + sums + 2);
    const int64_t line = ceil_div(longest_line(), crew.team) * (1 + hook_steps_) + crew.team / lanes(crew);
    const int64_t column = ceil_div(recipe_.columns, crew.threads()) * (recipe_.rows + 2);
    const int64_t totals = sums * ceil_div(recipe_.columns, crew.team);
    if (recipe_.is_serial) return 1 + hook_steps_;
    return passes.matrix * matrix + passes.line * line + passes.column * column + passes.serial * recipe_.rows +
           totals + kTurnsBetweenLoops;
  }

  // Of begin or finish, which may also pass over each array twice.
  int64_t end_turns(const Crew& crew) const {
    int64_t turns = step_turns(crew);
    for (const WorkArray& array : recipe_.arrays) {
      if (!recipe_.is_serial) turns += ceil_div(array.rows * array.columns, crew.threads()) * (2 + hook_steps_);
    }
    return turns;
  }

  Crew choose_crew() const {
    if (recipe_.is_serial) return {};
    // A CPU runs a subgroup at the speed of one thread, and a GPU needs thousands to be busy.
    const bool are_many = on_cpu() ? matrices_ >= solo_group_size() : matrices_ >= int64_t{32} * device_.compute_units;
    const bool goes_alone = elements() <= 8 || (are_many && elements() <= (on_cpu() ? 512 : 64));
    if (goes_alone && end_turns({}) <= turn_limit_) return {};

    const auto largest_team = static_cast<int64_t>(std::bit_floor<uint64_t>(device_.max_group_size));
    const int64_t wanted = power_of_two_for(ceil_div(elements(), kElementsPerThread));
    Crew crew{std::clamp<int64_t>(on_cpu() ? 1 : wanted, solo_group_size(),
                                  std::max<int64_t>(solo_group_size(), std::min(largest_team, kLargestGpuTeam)))};
    const bool can_spread = !recipe_.step_phases.empty();
    if (can_spread && elements() >= kLeastSpread && matrices_ < device_.compute_units) {
      const int64_t enough = ceil_div(int64_t{2} * device_.compute_units, matrices_);
      crew.parts =
          std::clamp<int64_t>(ceil_div(recipe_.passes.matrix > 0 ? wanted : recipe_.columns, crew.team), 2, enough);
    }
    while (end_turns(crew) > turn_limit_) {
      const Crew wider{crew.team, crew.parts * 2};
      if (can_spread && end_turns(wider) < end_turns(crew) * 3 / 4) {
        crew = wider;
      } else if (crew.team < largest_team) {
        crew.team *= 2;
      } else if (can_spread && end_turns(wider) < end_turns(crew)) {
        crew = wider;
      } else if (device_.quirks.max_loop_steps > 0) {
        fail_at(hero_, Code::kUnimplemented, "{} of a {} x {} matrix needs longer loops than this driver runs",
                info_.name, recipe_.rows, recipe_.columns);
      } else {
        break;
      }
    }
    return crew;
  }

  void define_numbers() {
    const bool is_wide = real_ == DType::kF64;
    const auto define_real = [&](std::string_view name, double number) {
      kernel_.define(name, scalar_literal(real_, encode_float(real_, number).value()));
    };
    const double epsilon = is_wide ? DBL_EPSILON : FLT_EPSILON, tiny = is_wide ? DBL_MIN : FLT_MIN;
    define_real("EPSILON", epsilon);
    define_real("TINY", tiny);
    define_real("NEGLIGIBLE", tiny / epsilon);
    kernel_.define("IS_WIDE", is_wide);
    kernel_.define("IS_COMPLEX", is_complex(sizes_.scalar));
    for (const char* stem : {"divide", "sqrt", "nan", "infinity", "with_sign"}) {
      kernel_.define(fmt::format("real_{}", stem), maths_function(stem, real_));
    }
    if (!is_complex(sizes_.scalar)) return kernel_.define("scalar_divide", "real_divide");
    kernel_.define("scalar_of", maths_function("complex", real_));
    for (const char* stem : {"divide", "sqrt", "abs"}) {
      kernel_.define(fmt::format("scalar_{}", stem), maths_function(fmt::format("complex_{}", stem), real_));
    }
  }

  void define_sizes() {
    const auto define_count = [&](std::string_view name, int64_t count) {
      kernel_.define(name, fmt::format("{}u", count));
    };
    for (const auto& [letter, size] : sizes_.letters)
      define_count(std::string(1, static_cast<char>(letter - 'a' + 'A')), size);
    define_count("MATRICES", matrices_);
    define_count("ROWS", recipe_.rows);
    define_count("COLUMNS", recipe_.columns);
    define_count("TOP", recipe_.top);
    define_count("PIVOTS", recipe_.pivots);
    define_count("STEPS", recipe_.steps);
    define_count("CHUNKS", chunks(crew_));
    kernel_.define("RUN", run_length());
    kernel_.define("TEAM", crew_.team);
    kernel_.define("LANES", lanes(crew_));
    kernel_.define("SPREAD", crew_.parts > 1);
    kernel_.define("UNIT_DIAGONAL", (attrs_.options & kUnitDiagonal) != 0);
    kernel_.define("CONJUGATED", (attrs_.options & kConjugated) != 0);
    kernel_.define("PERTURBED", (attrs_.options & kPerturbed) != 0);
    kernel_.define("KEEPS_SIGNS", (attrs_.options & kKeepsSigns) != 0);
    const ElementType vote = kernel_.element_type("Vote", {real_, DType::kU32});
    if (lanes(crew_) > 1) kernel_.shuffle_hook("shuffled_vote", vote, "subgroup_shuffle_xor");
  }

  std::string port_accessors() {
    const std::map<Entry, ElementType> types = {{Entry::kScalar, kernel_.element_type("Scalar", {sizes_.scalar})},
                                                {Entry::kReal, kernel_.element_type("Real", {real_})},
                                                {Entry::kIndex, kernel_.element_type("Integer", {DType::kI32})}};
    const Dims batch = iota_dims(std::ssize(sizes_.batch));
    std::string text;
    for (int k = 0; k < hero_.operands.size(); ++k) {
      const Port& port = info_.operands[k];
      const Shape& shape = hero_.operands[k].shape();
      kernel_.load_hook(fmt::format("load_{}", port.name), types.at(port.entry), {hero_.operands[k]},
                        {{batch, other_dims(shape.rank(), batch)}});
      text += fmt::format(
          "\\\n  {0} read_{1}(Work w, uint at) {{ {0} x[1]; load_{1}(w.buffers, w.matrix, min(at, {2}u), x); return "
          "x[0]; }} ",
          types.at(port.entry).name, port.name, shape.elements() / matrices_ - 1);
    }
    for (int k = 0; k < hero_.shapes.size(); ++k) {
      const Port& port = info_.results[k];
      const int64_t count = hero_.shapes[k].elements() / matrices_;
      kernel_.write_hook(fmt::format("store_{}", port.name), types.at(port.entry), {kernel_.result_buffer(k)});
      text += fmt::format(
          "\\\n  void write_{1}(Work w, uint at, {0} x) {{ store_{1}(w.buffers, w.matrix * {2}u + min(at, {3}u), x); "
          "}} ",
          types.at(port.entry).name, port.name, count, count - 1);
    }
    return text;
  }

  // Gives the cells that a matrix takes. Rows have an odd pitch, so that a column is spread over the banks of memory.
  int64_t append_work_accessors(std::string& text) const {
    std::vector<WorkArray> arrays = recipe_.arrays;
    if (recipe_.partial_sums > 0) arrays.push_back({"partial", Entry::kScalar, chunks(crew_), recipe_.partial_sums});
    if (run_length() > 1) arrays.push_back({"spare"});
    int64_t cells = 0;
    for (const WorkArray& array : arrays) {
      const bool is_scalar = array.entry == Entry::kScalar, is_real = array.entry == Entry::kReal;
      const int64_t width = is_scalar && is_complex(sizes_.scalar) ? 2 : 1;
      const int64_t pitch = crew_.team > 1 || array.columns == 0 ? array.columns | 1 : array.columns;
      const std::string at =
          fmt::format("{}u + (i * {}u{}) * {}u", cells, pitch, array.columns > 0 ? " + j" : "", width);
      text += fmt::format(
          "\\\n  uint place_{2}({3}) {{ return {4}; }} "
          "\\\n  {0} get_{2}(Work w, {3}) {{ return fetch_{1}(w, {4}); }} "
          "\\\n  void set_{2}(Work w, {3}, {0} x) {{ keep_{1}(w, {4}, x); }} ",
          is_scalar ? "Scalar"
          : is_real ? "Real"
                    : "uint",
          is_scalar ? "scalar"
          : is_real ? "real"
                    : "index",
          array.name, array.columns > 0 ? "uint i, uint j" : "uint i", at);
      cells += array.rows * pitch * width;
    }
    return cells;
  }

  // The parameters are those of run.kernel.
  enum Section : uint32_t { kSteps = 0, kBegin = 1, kFinish = 2 };

  // A group has a compute unit to itself for as long as its longest thread runs.
  int64_t work_of(const Launch& launch, int64_t turns) const {
    return launch.groups * launch.kernel.group_size * turns * 8;
  }

  void launch_steps(Launch launch, Launches& emitted) const {
    const int64_t each = step_turns(crew_), ends = end_turns(crew_);
    int64_t first = 0;
    for (uint32_t sections = kBegin; !(launch.parameters[0] & kFinish); sections = kSteps) {
      int64_t turns = sections == kBegin ? ends : 0;
      const int64_t fitting = std::max<int64_t>((turn_limit_ - turns) / each, sections == kBegin ? 0 : 1);
      const int64_t end = std::min(recipe_.steps, first + fitting);
      turns += (end - first) * each;
      if (end == recipe_.steps && (turns == 0 || turns + ends <= turn_limit_)) {
        sections |= kFinish;
        turns += ends;
      }
      launch.parameters = {sections, static_cast<uint32_t>(first), static_cast<uint32_t>(end), 1};
      launch.work = work_of(launch, turns);
      emitted.launches.push_back(launch);
      launch.kernel.text.clear();
      first = end;
    }
  }

  void launch_phases(Launch launch, Launches& emitted) const {
    const auto add = [&](std::string_view phases, Section section, int64_t first, int64_t end) {
      for (uint32_t phase = 0; phase < phases.size(); ++phase) {
        const int64_t parts = phases[phase] == 'w' ? crew_.parts : 1;
        launch.groups = matrices_ * parts;
        launch.parameters = {section + 4 * phase, static_cast<uint32_t>(first), static_cast<uint32_t>(end),
                             static_cast<uint32_t>(parts)};
        launch.work = work_of(launch, step_turns(crew_)) / std::ssize(phases);
        emitted.launches.push_back(launch);
        launch.kernel.text.clear();
      }
    };
    add(recipe_.begin_phases, kBegin, 0, 0);
    for (int64_t step = 0; step < recipe_.steps; ++step) add(recipe_.step_phases, kSteps, step, step + 1);
    add(recipe_.finish_phases, kFinish, 0, 0);
  }

  const Instruction& hero_;
  const DeviceInfo& device_;
  const LinalgAttrs& attrs_;
  const RoutineInfo& info_;
  const Sizes sizes_;
  const DType real_;
  const int64_t matrices_;
  const Recipe recipe_;
  KernelBuilder kernel_;
  const int64_t hook_steps_;
  const int64_t turn_limit_;
  const Crew crew_;
};

}  // namespace

Launches emit_linalg(const Instruction& fusion, const DeviceInfo& device) { return Planner(fusion, device).emit(); }

}  // namespace pumice
