#include "store/push.h"

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "store/push_report.h"

namespace slipway {

void define_push(Command& command) {
  struct Flags {
    std::string folder;
    std::string destination;
    PushOptions options;
    bool json = false;
  };
  auto& flags = command.state<Flags>();
  command.summary = "Publish a folder to the Hugging Face Hub, S3 or a Git LFS repository";
  command.add("DIR", &flags.folder, "A folder, or one weights file");
  command.add("DEST", &flags.destination,
              "hf://org/name[@branch][/subfolder], s3://bucket/prefix or git:WORKTREE[:SUBFOLDER]");
  command.add("--message TEXT", &flags.options.message, "The commit's message");
  command.add("--create-pr", &flags.options.create_pr, "On the Hub: open a pull request, and leave the branch alone");
  command.add("--private", &flags.options.is_private, "On the Hub: create the repository as a private one");
  command.add("--training-state", &flags.options.training_state,
              "Also send optimizer states and other leftovers of training");
  command.add("--dry-run", &flags.options.dry_run, "Show what would be sent and deleted, and change nothing");
  command.add_json(flags.json);
  command.action = [&flags] {
    const PushResult result = push(flags.folder, flags.destination, flags.options);
    if (flags.json) {
      print_json(push_json(result));
    } else {
      print_text(describe_push(result, flags.destination, flags.options.dry_run));
    }
    return 0;
  };
}

}  // namespace slipway
