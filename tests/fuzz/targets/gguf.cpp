#include "formats/gguf/header.h"
#include "formats/gguf/reader.h"
#include "fuzz/harness.h"
#include "text/tokenizer.h"

/// The input is a GGUF file.
void slipway::fuzz::run(std::string_view input) {
  const SharedBytes file = strict_file(input);
  const GgufHeader header = read_gguf_header(*file);
  for (const GgufTensor& tensor : header.tensors) {
    const bool inside =
        tensor.offset <= input.size() && header.data_start + tensor.offset + tensor.bytes <= input.size();
    require(tensor.bytes == 0 || inside, "a tensor lies in the file");
  }
  Checkpoint checkpoint;
  if (!accepts([&] { checkpoint = read_gguf(file); })) checkpoint = read_gguf_side_files(file);
  read_corners(checkpoint.tensors);
  Tokenizer::load(checkpoint).encode("the heat<|endoftext|> é\n");
}
