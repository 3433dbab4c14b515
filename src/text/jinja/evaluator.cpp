#include "text/jinja/evaluator.h"

#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace slipway::jinja {
namespace {

/// The template, a macro's call and each turn of a loop have their own variables. An `if` has none.
struct Scope {
  std::shared_ptr<Scope> outer;
  Dict variables;
};

using SharedScope = std::shared_ptr<Scope>;

SharedScope inside(const SharedScope& outer) { return std::make_shared<Scope>(outer); }

Value look_up(const Value& name, const Scope* scope) {
  for (; scope != nullptr; scope = scope->outer.get()) {
    if (const Value* value = find_member(scope->variables, name)) return *value;
  }
  return Value::undefined(name);
}

void add_argument(Arguments& arguments, const Expression& argument, const Value& value) {
  if (argument.form == Expression::Form::keyword) {
    set_member(arguments.named, argument.value, value);
  } else if (argument.form != Expression::Form::unpacked) {
    arguments.positional.push_back(value);
  } else if (argument.value.bytes() == "*") {
    for (const Value& item : value.iterate()) arguments.positional.push_back(item);
  } else {
    for (const auto& [name, member] : value.members()) set_member(arguments.named, name, member);
  }
}

enum class Flow { next, break_loop, continue_loop };

class Evaluator {
 public:
  Text run(const Block& program, const Dict& variables) {
    const SharedScope globals = std::make_shared<Scope>(nullptr, global_functions(namespaces_));
    Text out;
    try {
      execute(program, std::make_shared<Scope>(globals, variables), out);
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", line_));
    }
    return out;
  }

 private:
  Flow execute(const Block& block, const SharedScope& scope, Text& out) {
    const Nesting nesting{depth_, max_depth};
    for (const Statement& statement : block) {
      spend();
      if (const Flow flow = execute(statement, scope, out); flow != Flow::next) return flow;
    }
    return Flow::next;
  }

  Flow execute(const Statement& statement, const SharedScope& scope, Text& out) {
    using enum Statement::Form;
    const std::vector<Expression>& parts = statement.expressions;
    switch (statement.form) {
      case output:
        append_text(out, evaluate(parts[0], scope));
        break;
      case branch:
        for (std::size_t i = 0; i < statement.blocks.size(); ++i) {
          if (i == parts.size() || evaluate(parts[i], scope).truthy()) return execute(statement.blocks[i], scope, out);
        }
        break;
      case loop:
        return execute_loop(statement, scope, out);
      case assign:
      case filter:
        return execute_capture(statement, scope, out);
      case with: {
        const SharedScope inner = inside(scope);
        for (std::size_t i = 0; i < parts.size(); i += 2) store(parts[i], evaluate(parts[i + 1], scope), inner);
        return execute(statement.blocks[0], inner, out);
      }
      case macro:
        // The scope holds the macro, so the macro must not hold the scope.
        store(parts[0], Value{[this, &statement, home = std::weak_ptr{scope}](const Arguments& arguments) {
                return call_macro(statement, home.lock(), arguments);
              }},
              scope);
        break;
      case break_loop:
        return Flow::break_loop;
      case continue_loop:
        return Flow::continue_loop;
    }
    return Flow::next;
  }

  /// An assignment or a filter block, either of which may take its value from a body.
  Flow execute_capture(const Statement& statement, const SharedScope& scope, Text& out) {
    Text body;
    for (const Block& block : statement.blocks) {
      if (const Flow flow = execute(block, inside(scope), body); flow != Flow::next) return flow;
      captured_ = std::exchange(body, {});
    }
    const Value value = evaluate(statement.expressions.back(), scope);
    if (statement.form == Statement::Form::assign) {
      store(statement.expressions[0], value, scope);
    } else {
      append_text(out, value);
    }
    return Flow::next;
  }

  Flow execute_loop(const Statement& statement, const SharedScope& scope, Text& out) {
    const std::vector<Expression>& parts = statement.expressions;
    const auto scope_with = [&](const Value& item) {
      SharedScope inner = inside(scope);
      store(parts[0], item, inner);
      return inner;
    };
    List chosen = evaluate(parts[1], scope).iterate();
    if (parts.size() > 2) {
      std::erase_if(chosen, [&](const Value& item) { return !evaluate(parts[2], scope_with(item)).truthy(); });
    }
    const Value items = std::move(chosen);
    bool completed_a_turn = false;  // Jinja also runs the `else` when every turn was cut short.
    for (std::size_t index = 0; index < items.length(); ++index) {
      const SharedScope inner = scope_with(items.items()[index]);
      set_member(inner->variables, loop_name_, Loop{items, index});
      const Flow flow = execute(statement.blocks[0], inner, out);
      if (flow == Flow::break_loop) break;
      completed_a_turn |= flow == Flow::next;
    }
    if (completed_a_turn || statement.blocks.size() == 1) return Flow::next;
    return execute(statement.blocks[1], inside(scope), out);
  }

  void store(const Expression& target, const Value& value, const SharedScope& scope) {
    if (target.form == Expression::Form::variable) {
      set_member(scope->variables, target.value, value);
    } else if (target.form == Expression::Form::attribute) {
      set_member(evaluate(target.operands[0], scope).namespace_members(), target.value, value);
    } else {
      const List items = value.iterate();
      if (items.size() != target.operands.size()) {
        fail("cannot unpack {} values into {} names", items.size(), target.operands.size());
      }
      for (std::size_t i = 0; i < items.size(); ++i) store(target.operands[i], items[i], scope);
    }
  }

  Value call_macro(const Statement& macro, const SharedScope& home, const Arguments& arguments) {
    if (!home) fail("calling a macro after the block that defined it is not supported");
    const auto declared = std::span{macro.expressions}.subspan(1);
    const Value absent{Function{}};
    Vector<Parameter> parameters;
    for (const Expression& parameter : declared) parameters.push_back({parameter.value.bytes(), absent});
    List values(declared.size());
    arguments.bind_into(parameters, values);

    const SharedScope inner = inside(home);
    for (std::size_t i = 0; i < declared.size(); ++i) {
      const Expression& parameter = declared[i];
      if (values[i].same_as(absent)) {
        values[i] = parameter.operands.empty() ? Value::undefined(parameter.value) : evaluate(parameter, inner);
      }
      set_member(inner->variables, parameter.value, values[i]);
    }
    Text out;
    execute(macro.blocks[0], inner, out);
    return out;
  }

  Value evaluate(const Expression& expression, const SharedScope& scope) {
    using enum Expression::Form;
    const Nesting nesting{depth_, max_depth};
    const auto operand = [&](std::size_t index) { return evaluate(expression.operands[index], scope); };
    spend();
    line_ = expression.line;
    switch (expression.form) {
      case constant:
        return expression.value;
      case variable:
        return look_up(expression.value, scope.get());
      case captured:
        return captured_;
      case keyword:
      case unpacked:
        return operand(0);
      case negation:
        return !operand(0).truthy();
      case conjunction:
      case disjunction: {
        Value left = operand(0);
        return left.truthy() == (expression.form == conjunction) ? operand(1) : left;
      }
      case conditional:
        return operand(operand(0).truthy() ? 1 : 2);
      case comparison:
        return evaluate_comparison(expression, scope);
      case call:
      case filter:
      case test:
        return evaluate_call(expression, scope);
      default:
        List values;
        values.reserve(expression.operands.size());
        for (const Expression& each : expression.operands) values.push_back(evaluate(each, scope));
        line_ = expression.line;
        return combine(expression, std::move(values));
    }
  }

  /// The forms that need all of their operands' values.
  static Value combine(const Expression& expression, List values) {
    using enum Expression::Form;
    switch (expression.form) {
      case attribute:
        return get_attribute(values[0], expression.value);
      case item:
        return get_item(values[0], values[1]);
      case slice:
        return get_slice(values[0], values[1], values[2], values[3]);
      case sign:
        if (!values[0].is_number()) values[0].reject("a number");
        return calculate("*", expression.value, values[0]);
      case arithmetic:
        return calculate(expression.value.bytes(), values[0], values[1]);
      case dict: {
        Dict members;
        for (std::size_t i = 0; i < values.size(); i += 2) set_member(members, values[i], values[i + 1]);
        return members;
      }
      default:
        return {std::move(values), expression.form == tuple ? Type::tuple : Type::list};
    }
  }

  bool evaluate_comparison(const Expression& expression, const SharedScope& scope) {
    Value left = evaluate(expression.operands[0], scope);
    for (std::size_t i = 1; i < expression.operands.size(); ++i) {
      Value right = evaluate(expression.operands[i], scope);
      if (!compare(expression.value.items()[i - 1].bytes(), left, right)) return false;
      left = std::move(right);
    }
    return true;
  }

  Value evaluate_call(const Expression& expression, const SharedScope& scope) {
    const Expression& first = expression.operands[0];
    const Value subject = evaluate(first, scope);
    Arguments arguments;
    for (const Expression& argument : std::span{expression.operands}.subspan(1)) {
      add_argument(arguments, argument, evaluate(argument, scope));
    }
    line_ = expression.line;
    if (expression.form == Expression::Form::filter) return apply_filter(expression.value.bytes(), subject, arguments);
    if (expression.form == Expression::Form::test) return apply_test(expression.value.bytes(), subject, arguments);
    if (first.form == Expression::Form::attribute && subject.is(Type::undefined)) {
      fail("the method '{}' is not supported on this value", first.value.bytes());
    }
    return subject.function()(arguments);
  }

  Namespaces namespaces_;
  Value captured_;
  Value loop_name_ = "loop";
  std::size_t depth_ = 0;
  std::size_t line_ = 1;
};

}  // namespace

Text render(const Block& program, const Dict& variables) { return Evaluator{}.run(program, variables); }

}  // namespace slipway::jinja
