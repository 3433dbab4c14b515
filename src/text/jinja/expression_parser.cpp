#include "text/jinja/expression_parser.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace slipway::jinja {
namespace {

using Form = Expression::Form;
using Sort = Lexeme::Sort;

void add_operand(Expression& parent, Expression operand) {
  if (operand.height >= max_depth) fail("an expression is more than {} operations deep", max_depth);
  parent.height = std::max(parent.height, operand.height + 1);
  parent.operands.push_back(std::move(operand));
}

[[noreturn]] void reject(const Lexeme& found, std::string_view wanted) {
  if (found.sort == Sort::end) fail("expected {} before {}", wanted, found.text);
  fail("expected {}, not '{:.40}'", wanted, found.text);
}

}  // namespace

const Lexeme& ExpressionParser::peek(std::size_t ahead) const {
  return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& ExpressionParser::expect(Sort sort, std::string_view wanted) {
  if (peek().sort != sort) reject(peek(), wanted);
  return lexemes_[position_++];
}

bool ExpressionParser::sees(std::string_view word, std::size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.sort == Sort::name || lexeme.sort == Sort::symbol) && lexeme.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!sees(word)) return false;
  ++position_;
  return true;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) reject(peek(), fmt::format("'{}'", word));
}

Expression ExpressionParser::node(Form form, Value value) const {
  return {form, lexemes_[position_ == 0 ? 0 : position_ - 1].line, std::move(value)};
}

Expression ExpressionParser::node(Form form, Value value, Expression first) const {
  Expression made = node(form, std::move(value));
  add_operand(made, std::move(first));
  return made;
}

Expression ExpressionParser::node(Form form, Value value, Expression first, Expression second) const {
  Expression made = node(form, std::move(value), std::move(first));
  add_operand(made, std::move(second));
  return made;
}

Value ExpressionParser::name() { return Text{expect(Sort::name, "a name").text}; }

Expression ExpressionParser::expression() {
  const Nesting nesting{depth_, max_source_depth};
  Expression value = disjunction();
  while (accept("if")) {
    value = node(Form::conditional, {}, disjunction(), std::move(value));
    add_operand(value, accept("else") ? expression() : node(Form::constant));
  }
  return value;
}

Expression ExpressionParser::expressions(bool conditional) {
  return tuple_of(conditional ? &ExpressionParser::expression : &ExpressionParser::disjunction);
}

Expression ExpressionParser::target() { return tuple_of(&ExpressionParser::single_target); }

Expression ExpressionParser::tuple_of(Rule rule) {
  Expression first = (this->*rule)();
  if (!sees(",")) return first;
  Expression tuple = node(Form::tuple, {}, std::move(first));
  while (accept(",") && peek().sort != Sort::close && !sees(")") && !sees("in")) add_operand(tuple, (this->*rule)());
  return tuple;
}

Expression ExpressionParser::single_target() {
  const Nesting nesting{depth_, max_source_depth};
  if (accept("(")) {
    Expression inner = target();
    expect(")");
    return inner;
  }
  Expression variable = node(Form::variable, name());
  if (!accept(".")) return variable;
  return node(Form::attribute, name(), std::move(variable));
}

Expression ExpressionParser::chain(Form form, std::initializer_list<const char*> symbols, Rule operand) {
  Expression left = (this->*operand)();
  for (;;) {
    const auto* symbol = std::ranges::find_if(symbols, [&](const char* word) { return accept(word); });
    if (symbol == symbols.end()) return left;
    left = node(form, *symbol, std::move(left));
    add_operand(left, (this->*operand)());
  }
}

Expression ExpressionParser::disjunction() { return chain(Form::disjunction, {"or"}, &ExpressionParser::conjunction); }

Expression ExpressionParser::conjunction() { return chain(Form::conjunction, {"and"}, &ExpressionParser::negation); }

Expression ExpressionParser::negation() {
  if (!accept("not")) return comparison();
  const Nesting nesting{depth_, max_source_depth};
  return node(Form::negation, {}, negation());
}

Expression ExpressionParser::comparison() {
  constexpr const char* plain[] = {"==", "!=", "<", "<=", ">", ">=", "in"};
  Expression compared = node(Form::comparison, {}, sum());
  List symbols;
  for (;;) {
    const auto* symbol = std::ranges::find_if(plain, [&](const char* word) { return accept(word); });
    if (symbol != std::end(plain)) {
      symbols.emplace_back(*symbol);
    } else if (sees("in", 1) && accept("not") && accept("in")) {
      symbols.emplace_back("not in");
    } else {
      break;
    }
    add_operand(compared, sum());
  }
  if (symbols.empty()) return std::move(compared.operands[0]);
  compared.value = std::move(symbols);
  return compared;
}

Expression ExpressionParser::sum() { return chain(Form::arithmetic, {"+", "-"}, &ExpressionParser::concatenation); }

Expression ExpressionParser::concatenation() { return chain(Form::arithmetic, {"~"}, &ExpressionParser::product); }

Expression ExpressionParser::product() {
  return chain(Form::arithmetic, {"*", "/", "//", "%"}, &ExpressionParser::power);
}

Expression ExpressionParser::power() { return chain(Form::arithmetic, {"**"}, &ExpressionParser::filtered); }

Expression ExpressionParser::filtered() {
  Expression subject = unary();
  for (;;) {
    if (accept("|")) {
      subject = filter(std::move(subject));
    } else if (accept("is")) {
      subject = test(std::move(subject));
    } else {
      return subject;
    }
  }
}

Expression ExpressionParser::unary() {
  const bool is_negative = accept("-");
  if (!is_negative && !accept("+")) return postfix(primary());
  const Nesting nesting{depth_, max_source_depth};
  return node(Form::sign, is_negative ? -1 : 1, unary());
}

Expression ExpressionParser::primary() {
  if (accept("true") || accept("True")) return node(Form::constant, true);
  if (accept("false") || accept("False")) return node(Form::constant, false);
  if (accept("none") || accept("None")) return node(Form::constant, nullptr);
  if (peek().sort == Sort::name) return node(Form::variable, name());
  if (peek().sort == Sort::integer || peek().sort == Sort::real) return number();
  if (peek().sort == Sort::string) {
    Text text;
    while (peek().sort == Sort::string) text.append(lexemes_[position_++].text);
    return node(Form::constant, std::move(text));
  }
  if (accept("[")) return collection(Form::list, "]");
  if (accept("{")) return collection(Form::dict, "}");
  if (!accept("(")) reject(peek(), "an expression");
  Expression inner = sees(")") ? node(Form::tuple) : expressions();
  expect(")");
  return inner;
}

Expression ExpressionParser::number() {
  const Lexeme& lexeme = lexemes_[position_++];
  if (lexeme.sort == Sort::real) return node(Form::constant, Value{std::strtod(lexeme.text.c_str(), nullptr)});
  std::int64_t whole = 0;
  if (std::from_chars(lexeme.text.data(), lexeme.text.data() + lexeme.text.size(), whole).ec != std::errc{}) {
    fail("integers of more than 64 bits are not supported");
  }
  return node(Form::constant, whole);
}

bool ExpressionParser::more_items(bool is_first, std::string_view closing) {
  if (!is_first && !sees(closing)) expect(",");
  return !accept(closing);
}

Expression ExpressionParser::collection(Form form, std::string_view closing) {
  Expression items = node(form);
  while (more_items(items.operands.empty(), closing)) {
    add_operand(items, expression());
    if (form != Form::dict) continue;
    expect(":");
    add_operand(items, expression());
  }
  return items;
}

Expression ExpressionParser::postfix(Expression subject) {
  for (;;) {
    if (accept(".")) {
      subject = peek().sort == Sort::integer ? node(Form::item, {}, std::move(subject), number())
                                             : node(Form::attribute, name(), std::move(subject));
    } else if (accept("[")) {
      subject = subscript(std::move(subject));
      expect("]");
    } else if (sees("(")) {
      subject = with_arguments(node(Form::call, {}, std::move(subject)));
    } else {
      return subject;
    }
  }
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto bound = [&] { return sees(":") || sees("]") ? node(Form::constant, nullptr) : expression(); };
  Expression access = node(Form::item, {}, std::move(subject), sees("]") ? expression() : bound());
  if (!accept(":")) return access;
  access.form = Form::slice;
  add_operand(access, bound());
  accept(":");
  add_operand(access, bound());
  return access;
}

Expression ExpressionParser::filter(Expression subject) {
  return with_arguments(node(Form::filter, name(), std::move(subject)));
}

Expression ExpressionParser::test(Expression subject) {
  const bool is_negated = accept("not");
  Expression tested = node(Form::test, name(), std::move(subject));
  const Sort next = peek().sort;
  const bool has_bare_argument = next == Sort::string || next == Sort::integer || next == Sort::real || sees("[") ||
                                 sees("{") || (next == Sort::name && !sees("else") && !sees("or") && !sees("and"));
  if (has_bare_argument) {
    add_operand(tested, postfix(primary()));
  } else {
    tested = with_arguments(std::move(tested));
  }
  if (!is_negated) return tested;
  return node(Form::negation, {}, std::move(tested));
}

Expression ExpressionParser::with_arguments(Expression call) {
  if (!accept("(")) return call;
  while (more_items(call.operands.size() == 1, ")")) {
    if (sees("*") || sees("**")) {
      const Value stars = Text{expect(Sort::symbol, {}).text};
      add_operand(call, node(Form::unpacked, stars, expression()));
    } else if (peek().sort == Sort::name && sees("=", 1)) {
      Value keyword = name();
      expect("=");
      add_operand(call, node(Form::keyword, std::move(keyword), expression()));
    } else {
      add_operand(call, expression());
    }
  }
  return call;
}

}  // namespace slipway::jinja
