// dump_logits SOURCE reference|served DECODED_TOKENS TOKEN...
// Writes every logit after every token to stdout as raw f32, which no command of the program does.
#include <cstdio>

#include "base/progress.h"
#include "convert/source.h"
#include "engine/logits_model.h"

namespace slipway {

int dump_logits(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments{argv, argv + argc};
    const Model model = bind_model(open_checkpoint(arguments.at(1)));
    Passage passage{.decoded_tokens = std::stoul(arguments.at(3))};
    for (const std::string& token : std::span{arguments}.subspan(4)) passage.tokens.push_back(std::stoi(token));

    ThreadPool pool{available_cores()};
    const auto runner = (arguments[2] == "reference" ? reference_logits : served_logits)(model, pool);
    runner->start({&passage, 1});
    std::vector<float> logits(passage.tokens.size() * model.spec.vocabulary_size);
    runner->next(logits);
    return std::fwrite(logits.data(), sizeof(float), logits.size(), stdout) == logits.size() ? 0 : 1;
  } catch (const std::exception& error) {
    log_line(error.what());
    return 1;
  }
}

}  // namespace slipway

int main(int argc, char** argv) { return slipway::dump_logits(argc, argv); }
