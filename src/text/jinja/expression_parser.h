#pragma once

#include <initializer_list>
#include <span>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace slipway::jinja {

/// How deep brackets, and blocks, may nest in a template's source.
inline constexpr std::size_t max_source_depth = 100;

/// A position among lexemes, and Jinja's grammar of expressions from there on.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::span<const Lexeme> lexemes) : lexemes_{lexemes} {}

  const Lexeme& peek(std::size_t ahead = 0) const;
  const Lexeme& expect(Lexeme::Sort sort, std::string_view wanted);

  /// These take a keyword or a symbol.
  bool sees(std::string_view word, std::size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);

  /// Throws if the tree would be higher than max_depth.
  Expression node(Expression::Form form, Value value = {}) const;
  Expression node(Expression::Form form, Value value, Expression first) const;
  Expression node(Expression::Form form, Value value, Expression first, Expression second) const;

  Value name();
  Expression expression();
  /// One expression, or several as a tuple. Without `conditional` an `if` ends it, as in a `for`.
  Expression expressions(bool conditional = true);
  /// What can be assigned to: a name, a namespace's member, or a tuple of them.
  Expression target();
  /// A filter, after its bar.
  Expression filter(Expression subject);

 private:
  using Rule = Expression (ExpressionParser::*)();

  Expression tuple_of(Rule rule);
  Expression chain(Expression::Form form, std::initializer_list<const char*> symbols, Rule operand);
  Expression single_target();
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression filtered();
  Expression unary();
  Expression primary();
  Expression number();
  Expression collection(Expression::Form form, std::string_view closing);
  Expression postfix(Expression subject);
  Expression subscript(Expression subject);
  Expression test(Expression subject);
  Expression with_arguments(Expression call);
  bool more_items(bool is_first, std::string_view closing);

  std::span<const Lexeme> lexemes_;
  std::size_t position_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace slipway::jinja
