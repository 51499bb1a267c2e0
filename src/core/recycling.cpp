#include "core/recycling.h"

#include <algorithm>
#include <list>
#include <map>
#include <optional>

namespace gpugp {
namespace {

// Smaller values leave the collector so long between runs that it hardly counts.
constexpr double kLeastShareOfLimit = 1.0 / 1024;

// Pending expressions are walked and destroyed by recursion.
constexpr Index kDeepest = 2048;

// An expression that does not keep its stored matrices alive.
class Recipe {
 public:
  explicit Recipe(const Expr& x) : cells_(cells(x->rows, x->cols)) {
    std::map<const Node*, size_t> seen;
    add(x, seen);
  }

  // The one large matrix that it reads, if that is no larger than the result: a pending expression
  // must not hold more memory than its value did.
  Expr source() const { return large_ == 1 && is_plain_ ? source_.lock() : nullptr; }
  Index depth() const { return steps_.back().depth; }

  // Null if one of the stored matrices has gone.
  Expr rebuild() const {
    std::vector<Expr> nodes;
    for (const Step& step : steps_) {
      nodes.push_back(step.form ? std::make_shared<Node>(*step.form) : step.stored.lock());
      if (!nodes.back()) return nullptr;
      for (const size_t input : step.inputs) nodes.back()->inputs.push_back(nodes[input]);
    }
    return nodes.back();
  }

 private:
  struct Step {
    std::weak_ptr<Node> stored;
    std::optional<Node> form;  // without its inputs
    std::vector<size_t> inputs;
    Index depth = 0;
  };

  size_t add(const Expr& x, std::map<const Node*, size_t>& seen) {
    if (const auto found = seen.find(x.get()); found != seen.end()) return found->second;
    Step step;
    if (x->kind == Node::Kind::Stored) {
      step.stored = x;
      const double held = cells(x->block.storage()->rows, x->block.storage()->cols);
      if (held > cells_ / 64) ++large_, source_ = x;
      if (held > cells_) is_plain_ = false;
    } else {
      for (const Expr& input : x->inputs) {
        step.inputs.push_back(add(input, seen));
        step.depth = std::max(step.depth, 1 + steps_[step.inputs.back()].depth);
      }
      if (x->row_map.table || x->col_map.table) is_plain_ = false;
      step.form = *x;
      step.form->inputs.clear();
    }
    steps_.push_back(std::move(step));
    return seen[x.get()] = steps_.size() - 1;
  }

  double cells_;
  std::vector<Step> steps_;
  std::weak_ptr<Node> source_;
  int large_ = 0;
  bool is_plain_ = true;
};

struct Value {
  std::weak_ptr<Node> node;
  std::optional<Recipe> recipe;  // none if that would be too deep
  std::weak_ptr<Node> ancestor;  // the source of its source, and so on
  Index depth, scope;
};

struct State {
  std::list<Value> values;  // the oldest first
  int open = 0;
  Index scope = 0;
};

State& state() {
  static State only;
  return only;
}

bool is_same(const std::weak_ptr<Node>& a, const std::weak_ptr<Node>& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

// The newest relative is spared, as the loop's variable, and so is any value that the expression
// in hand may be counting on.
void take_back_one(const Value& fresh, const Expr& source) {
  auto& values = state().values;
  const auto is_relative = [&](const Value& old) { return is_same(old.ancestor, fresh.ancestor); };
  auto older = std::count_if(values.begin(), values.end(), is_relative) - 1;
  for (auto old = values.begin(); older > 0; ++old) {
    if (!is_relative(*old)) continue;
    --older;
    const Expr node = old->node.lock();
    if (!old->recipe || old->scope == fresh.scope || node == source) continue;
    const Expr pending = node->block.storage().use_count() == 1 ? old->recipe->rebuild() : nullptr;
    if (!pending) continue;
    pending->known_finite = node->known_finite;
    *node = *pending;
    values.erase(old);
    return;
  }
}

}  // namespace

Recycling::Recycling() { ++state().open, ++state().scope; }
Recycling::~Recycling() { --state().open; }

void Recycling::around(const Expr& x, const std::function<void()>& evaluate) {
  if (state().open == 0) return evaluate();
  const MemoryUse memory = x->backend->pool().use();
  const Index unit = x->backend->block_size();
  const double most_bytes =
      cells(round_up(x->rows, unit), round_up(x->cols, unit)) * sizeof(double);
  if (cells(x->rows, x->cols) * sizeof(double) < kLeastShareOfLimit * memory.limit)
    return evaluate();
  Value fresh{x, Recipe(x), {}, 0, state().scope};
  const Expr source = fresh.recipe->source();
  if (!source) return evaluate();

  auto& values = state().values;
  values.remove_if([](const Value& old) { return old.node.expired(); });
  const auto parent = std::find_if(values.begin(), values.end(),
                                   [&](const Value& old) { return is_same(old.node, source); });
  fresh.ancestor = parent == values.end() ? source : parent->ancestor;
  fresh.depth = fresh.recipe->depth() + (parent == values.end() ? 0 : parent->depth);
  if (fresh.depth > kDeepest) fresh.recipe.reset(), fresh.depth = 0;
  if (memory.in_use + most_bytes > memory.limit) take_back_one(fresh, source);
  evaluate();
  values.push_back(std::move(fresh));
}

}  // namespace gpugp
