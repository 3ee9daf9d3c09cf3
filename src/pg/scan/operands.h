// The keys and the arguments of a grouping, in the forms in which the engine handles them fastest.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/expression/tables.h"
#include "engine/expression/value_numbers.h"
#include "pg/scan/decimals.h"
#include "pg/scan/restriction.h"

namespace scidb::pg {

bool is_same_term(Term a, Term b);

// What a step that reads all its input before it gives a row has learnt of its data. It outlasts each start.
class Lessons {
 public:
  std::shared_ptr<DecimalLayout> layout_of(Term value, bool squared = false);
  // Null if the key has proved unsuitable. One thread at a time numbers new values, so that pays only if they repeat:
  // a key with many is unsuitable if they are more than this share of the rows.
  std::shared_ptr<ValueNumbers> new_numbers(Term key, TypeId type, double greatest_share);
  // Starts the attempt again each time that it throws a lesson.
  void learn_until_done(FunctionRef<void()> attempt);

  double expected_rows = 0;
  // Either leaves aggregates of that type to the server.
  bool has_large_floats = false, has_awkward_decimals = false;
  bool has_many_values = false;  // so that percentiles are found by sorting
  // If set, it fills in the layout of values before they are read: other servers cannot make a grouping start over.
  std::function<void(const ExpressionPtr& values, DecimalLayout&)> survey;

 private:
  struct Layout {
    Term value;
    bool squared;
    std::shared_ptr<DecimalLayout> layout;
  };
  struct Numbering {
    Term key;
    const ValueNumbers* numbers;  // null once given up
  };

  void give_up(const ValueNumbers* numbers);

  std::vector<Layout> layouts_;
  std::vector<Numbering> numberings_;
};

// What one pass over the cells computes for each, once. It hands out attributes of that pass's node.
class Operands {
 public:
  struct Scaled {
    // Once every value has been seen. Integers have no layout.
    int scale() const { return layout ? std::max(layout->scale.load(), 0) : 0; }

    ExpressionPtr integers;
    ExpressionPtr shown = {};  // null if all values show the layout's scale
    std::shared_ptr<DecimalLayout> layout = {};
  };

  Operands(const Translator& translate, Lessons& lessons) : translate_(translate), lessons_(lessons) {}

  const Translator& translator() const { return translate_; }
  Lessons& lessons() const { return lessons_; }
  ExpressionPtr add(ExpressionPtr expression);
  ExpressionPtr value(Term term);
  // As sql_rank.
  ExpressionPtr rank(Term term);
  // Something that is null where the value is, and cheap.
  ExpressionPtr presence(Term term);
  // Nothing if a decimal has proved too wide.
  std::optional<Scaled> scaled(Term decimal, bool squared = false);
  // As packed_decimals.
  ExpressionPtr packed(Term decimal);

  const Schema& schema() const { return schema_; }
  NodePtr of_cells(const Selection& selection) const { return selection.computed(expressions_); }

 private:
  enum class Use { Value, Rank, Presence, Packed, Integers, Shown, SquaredIntegers, SquaredShown };
  struct Known {
    Term term;
    Use use;
    ExpressionPtr attribute;
  };
  ExpressionPtr once(Term term, Use use, FunctionRef<ExpressionPtr(ExpressionPtr)> make);

  const Translator& translate_;
  Lessons& lessons_;
  Schema schema_;
  Expressions expressions_;
  std::vector<Known> known_;
};

// One key of a grouping, as one or two values that are never missing. Text becomes a number, and a decimal an integer.
class Key {
 public:
  Key(Term term, const Translator& translate, Lessons& lessons);

  bool reads_attribute() const { return reads_attribute_; }
  bool is_numbered() const { return numbers_ != nullptr; }
  size_t width() const { return coded_->nullable ? 2 : 1; }
  // Computed by a pass, or without one from the cells themselves.
  Expressions parts(Operands* operands) const;
  // These take the columns of the parts.
  Column values(std::span<const Column> parts) const;
  Column presence(std::span<const Column> parts) const;

 private:
  ExpressionPtr coded_;
  bool reads_attribute_;
  std::shared_ptr<ValueNumbers> numbers_;
  std::shared_ptr<DecimalLayout> layout_;
};

// The decimals that int64 values stand for.
Column decimals_of(Column integers, const DecimalLayout& layout);

}  // namespace scidb::pg
