#include "store/pull.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/command.h"
#include "store/copy_out.h"

namespace slipway {

void define_pull(Command& command) {
  struct Flags {
    std::string source;
    std::optional<std::string> folder;
    FileFilter filter;
    bool force = false;
    bool json = false;
  };
  auto& flags = command.state<Flags>();
  command.summary = "Download a model from the Hugging Face Hub, S3 or a Git LFS clone and print where it is";
  command.add(
      "SOURCE", &flags.source,
      "org/name[@revision], hf://org/name[@revision][/subfolder], s3://bucket/prefix or git:WORKTREE[:SUBFOLDER]");
  command.add("DIR", &flags.folder, "Also copy the files from the cache into this folder");
  command.add("--include PATTERN", &flags.filter.include, "Take the files that match, not the model's (repeatable)");
  command.add("--exclude PATTERN", &flags.filter.exclude, "Leave out the files that match (repeatable)");
  command.add("--force", &flags.force, "Replace files in DIR that differ");
  command.add_json(flags.json);
  command.action = [&flags] {
    if (flags.folder && flags.folder->empty()) throw Error{Kind::bad_input, "DIR is empty; give a folder's name"};
    const PulledFiles files = pull(flags.source, flags.filter);
    if (flags.folder) copy_out(files, *flags.folder, flags.force);
    const std::string path = flags.folder ? std::filesystem::absolute(*flags.folder) : files.folder;
    if (flags.json) {
      print_json({{"path", path}, {"files", files.names}});
    } else {
      print_text(path + '\n');
    }
    return 0;
  };
}

}  // namespace slipway
