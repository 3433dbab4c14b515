#pragma once

#include <vector>

#include "text/jinja/value.h"

namespace slipway::jinja {

struct Expression {
  /// The comments say what `value` and `operands` hold.
  enum class Form {
    constant,     ///< The constant.
    variable,     ///< Its name.
    captured,     ///< The body's text, as the subject of a block's filters.
    list,         ///< The items.
    tuple,        ///< The items.
    dict,         ///< Keys and values in turn.
    attribute,    ///< The name; the subject.
    item,         ///< The subject and the key.
    slice,        ///< The subject, start, stop and step.
    call,         ///< The function and its arguments.
    filter,       ///< The name; the subject and the arguments.
    test,         ///< The name; the subject and the arguments.
    keyword,      ///< An argument's name; its value.
    unpacked,     ///< "*" or "**"; the list or dict that holds several arguments.
    sign,         ///< 1 or -1; the number.
    arithmetic,   ///< The symbol; both sides.
    comparison,   ///< A list of symbols; one more operand than symbols, as in `a < b < c`.
    negation,     ///< The operand of `not`.
    conjunction,  ///< Both sides of `and`.
    disjunction,  ///< Both sides of `or`.
    conditional,  ///< The condition, the value if it holds, and the value if not.
  };

  Form form = Form::constant;
  std::size_t line = 1;
  Value value;
  std::vector<Expression> operands;
  std::size_t height = 0;  ///< Bounded, so that the tree can be walked and freed by recursion.
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  /// The comments say what `expressions` and `blocks` hold.
  enum class Form {
    output,  ///< What to write.
    branch,  ///< A condition for each block, but for a last one that is the `else`.
    loop,    ///< The target, the items and perhaps a condition; the body and perhaps an `else`.
    assign,  ///< The target and the value; for a block assignment, the body.
    filter,  ///< The filters; the body.
    with,    ///< Targets and values in turn; the body. `generation` is one without targets.
    macro,   ///< The name and then a variable, or a keyword with its default, for each parameter; the body.
    break_loop,
    continue_loop,
  };

  Form form = Form::output;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
};

}  // namespace slipway::jinja
