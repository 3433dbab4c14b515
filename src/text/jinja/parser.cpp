#include "text/jinja/parser.h"

#include <algorithm>

#include "text/jinja/expression_parser.h"

namespace slipway::jinja {
namespace {

using Form = Statement::Form;
using Sort = Lexeme::Sort;

constexpr std::size_t max_source_bytes = 1'000'000;

class Parser {
 public:
  explicit Parser(std::span<const Lexeme> lexemes) : input_{lexemes} {}

  Block run() {
    try {
      return statements({});
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", input_.peek().line));
    }
  }

 private:
  using Words = std::initializer_list<std::string_view>;

  void close() { input_.expect(Sort::close, "the end of the tag"); }

  /// Reads to the end of the template if there are no `endings`, and otherwise stops before one of those words.
  Block statements(Words endings) {
    const Nesting nesting{depth_, max_source_depth};
    Block block;
    while (input_.peek().sort != Sort::end) {
      const Lexeme& lexeme = input_.expect(input_.peek().sort, {});
      if (lexeme.sort == Sort::text) {
        block.emplace_back().expressions.push_back(input_.node(Expression::Form::constant, Text{lexeme.text}));
        continue;
      }
      if (lexeme.sort == Sort::open_output) {
        block.emplace_back().expressions.push_back(input_.expressions());
      } else if (std::ranges::any_of(endings, [&](std::string_view word) { return input_.sees(word); })) {
        return block;
      } else {
        block.push_back(statement());
      }
      close();
    }
    if (endings.size() > 0) fail("'{}' is missing", *endings.begin());
    return block;
  }

  /// The rest of the opening tag, and the statements up to one of the `endings`.
  Block body(Words endings, bool in_loop) {
    input_.accept(":");
    close();
    const bool outer = std::exchange(in_loop_, in_loop);
    Block block = statements(endings);
    in_loop_ = outer;
    return block;
  }

  void finish(Statement& statement, std::string_view ending, bool in_loop = false) {
    statement.blocks.push_back(body({ending}, in_loop));
    input_.expect(ending);
  }

  Statement statement() {
    if (input_.accept("if")) return branch();
    if (input_.accept("for")) return loop();
    if (input_.accept("set")) return assignment();
    if (input_.accept("macro")) return macro();
    if (input_.accept("with")) return with();
    if (input_.accept("filter")) return filter_block();
    if (input_.accept("generation")) {
      Statement generation{Form::with};
      finish(generation, "endgeneration");
      return generation;
    }
    const std::string& word = input_.expect(Sort::name, "a statement").text;
    if (word == "break" || word == "continue") {
      if (!in_loop_) fail("'{}' is outside a loop", word);
      return {word == "break" ? Form::break_loop : Form::continue_loop};
    }
    if (word.starts_with("end") || word == "else" || word == "elif") fail("'{}' does not match an open block", word);
    fail("the statement '{}' is not supported", word);
  }

  Statement branch() {
    Statement made{Form::branch};
    do {
      made.expressions.push_back(input_.expressions(false));
      made.blocks.push_back(body({"endif", "elif", "else"}, in_loop_));
    } while (input_.accept("elif"));
    return with_else(std::move(made), "endif");
  }

  Statement loop() {
    Statement made{Form::loop};
    made.expressions.push_back(input_.target());
    input_.expect("in");
    made.expressions.push_back(input_.expressions(false));
    if (input_.accept("if")) made.expressions.push_back(input_.expression());
    if (input_.sees("recursive")) fail("a 'recursive' loop is not supported");
    made.blocks.push_back(body({"endfor", "else"}, true));
    return with_else(std::move(made), "endfor");
  }

  Statement with_else(Statement made, std::string_view ending) {
    if (input_.accept("else")) made.blocks.push_back(body({ending}, in_loop_));
    input_.expect(ending);
    return made;
  }

  Expression further_filters(Expression subject) {
    while (input_.accept("|")) subject = input_.filter(std::move(subject));
    return subject;
  }

  Statement assignment() {
    Statement made{Form::assign};
    made.expressions.push_back(input_.target());
    if (input_.accept("=")) {
      made.expressions.push_back(input_.expressions());
    } else {
      made.expressions.push_back(further_filters(input_.node(Expression::Form::captured)));
      finish(made, "endset", in_loop_);
    }
    return made;
  }

  Statement filter_block() {
    Statement made{Form::filter};
    made.expressions.push_back(further_filters(input_.filter(input_.node(Expression::Form::captured))));
    finish(made, "endfilter", in_loop_);
    return made;
  }

  Statement with() {
    Statement made{Form::with};
    while (input_.peek().sort != Sort::close) {
      if (!made.expressions.empty()) input_.expect(",");
      made.expressions.push_back(input_.target());
      input_.expect("=");
      made.expressions.push_back(input_.expression());
    }
    finish(made, "endwith", in_loop_);
    return made;
  }

  Statement macro() {
    Statement made{Form::macro};
    made.expressions.push_back(input_.node(Expression::Form::variable, input_.name()));
    input_.expect("(");
    while (!input_.accept(")")) {
      if (made.expressions.size() > 1) input_.expect(",");
      const Value name = input_.name();
      made.expressions.push_back(input_.accept("=") ? input_.node(Expression::Form::keyword, name, input_.expression())
                                                    : input_.node(Expression::Form::variable, name));
    }
    finish(made, "endmacro");
    return made;
  }

  ExpressionParser input_;
  std::size_t depth_ = 0;
  bool in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source) {
  if (source.size() > max_source_bytes) fail("the template is larger than {}", format_bytes(max_source_bytes));
  return Parser{lex(source)}.run();
}

}  // namespace slipway::jinja
