#include "formats/torch/pickle.h"

#include "formats/torch/reader.h"
#include "support/errors.h"

namespace slipway {
namespace {

using namespace std::string_literals;

Pickle unpickle(std::string bytes) {
  const SharedBytes source = bytes_in_memory("test", std::move(bytes));
  ByteCursor input{*source, 0, source->size()};
  return read_pickle(input);
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

/// The legacy format around a dict's keys and values, with one storage of one byte.
Checkpoint read_entries(const std::string& entries) {
  return read_torch(
      bytes_in_memory("test", "L119547037146038801333356L\n.I1001\n.N.(" + entries + "d.(U\1kl.\1\0\0\0\0\0\0\0\7"s));
}

const std::string scalar = "ctorch._utils\n_rebuild_tensor\n((U\7storagectorch\nByteStorage\nU\1kNI1\ntQI0\n))tR";

/// Turns the value on the stack into a tree with 2^60 paths to it.
const std::string doubling = repeated("2\x86", 60);

TEST(Pickle, IntegersKeepTheirSignAndWidth) {
  EXPECT_EQ(unpickle("J\xfe\xff\xff\xff.").root->number, -2);
  EXPECT_EQ(unpickle("M\xfe\xff.").root->number, 65534);
  EXPECT_EQ(unpickle("\x8a\5\0\0\0\x80\0."s).root->number, 1LL << 31);
  EXPECT_EQ(unpickle("\x8a\0."s).root->number, 0);
  EXPECT_EQ(unpickle("L-5000000000L\n.").root->number, -5'000'000'000);
}

TEST(Pickle, TheMemoHoldsReferences) {
  const Pickle pickle = unpickle("]q\1h\1a.");
  EXPECT_EQ(pickle.root->items, std::vector{pickle.root});
}

TEST(Pickle, ReadsTheOrderedDictOfPython2) {
  EXPECT_EQ((*unpickle("ccollections\nOrderedDict\n(((U\1xK\5lltR.").root)["x"].number, 5);
}

TEST(Pickle, OldFormsOfCallsAreInertToo) {
  EXPECT_EQ(unpickle("(S'word'\ni__builtin__\nprint\n.").root->called(), "builtins.print");
  EXPECT_EQ(unpickle("(cmodule\nClass\nK\1o.").root->called(), "module.Class");
}

TEST(Pickle, RefusesWhatIsMalformed) {
  for (const std::string bytes : {".", "t.", "h\1.", "(N(\x86.", "}Na.", "}(Nu.", "NNb.", "](Na.", "(o.", "\x80\6N.",
                                  "\xff", "NN\x93.", "Ix\n.", "\x97.", "X\xff\xff\xff\xff.", "N", ")Na.", "Nq\5h\2."}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "damaged", [&] { unpickle(bytes); })) << bytes;
  }
}

TEST(Pickle, BoundsItsMemory) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "of Python objects", [] { unpickle(std::string(3'000'000, '}')); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "of Python objects", [] { unpickle("Nr\xff\xff\xff\xff."); }));
  const std::string copies =
      "c__builtin__\nset\nq\1(" + std::string(100'000, 'N') + "l\x85q\2" + repeated("h\1h\2R", 1000);
  EXPECT_TRUE(fails_with(Kind::bad_input, "of Python objects", [&] { unpickle(copies); }));
}

TEST(StateDict, DepthAndSharingBesideTheWeightsCostNothing) {
  const std::string deep = scalar + std::string(200'000, '\x85');
  const Checkpoint checkpoint = read_entries("U\1w" + scalar + "U\3rng" + deep + "U\4treeN" + doubling);
  EXPECT_EQ(checkpoint.tensors.size(), 1);
  EXPECT_EQ(checkpoint.consumed.size(), 2);
}

TEST(StateDict, DepthAndSharingInTheWeightsAreBounded) {
  const std::string weight = "U\1w" + scalar;
  for (const std::string& nesting : {std::string(200'000, '\x85'), repeated("2\x86", 20)}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "too many or too deeply", [&] { read_entries(weight + nesting); }));
  }
}

TEST(StateDict, NamesAreUniqueText) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "UTF-8", [] { read_entries("U\1\xff" + scalar); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "twice", [] { read_entries("U\3w.0" + scalar + "U\1w" + scalar + "\x85"); }));
}

}  // namespace
}  // namespace slipway
