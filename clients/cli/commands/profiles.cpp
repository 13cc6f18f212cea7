#include <memory>

#include "clients/cli/commands/commands.h"
#include "clients/manage/profiles/algorithms_report.h"
#include "clients/manage/profiles/profiles_report.h"

namespace p11emu::clients {
namespace {

struct ProfilesRequest {
  std::vector<std::string> named;
  bool lists_algorithms = false;
};

int show_profiles(const ProfilesRequest& request, const Output& output) {
  if (request.lists_algorithms && !request.named.empty()) {
    throw UsageError("--algorithms lists the same names for every profile, so name none");
  }
  output.write(request.lists_algorithms ? describe_algorithms() : describe_profiles(request.named));
  return kExitSuccess;
}

}  // namespace

Command profiles_command() {
  using Text = const std::string&;
  const auto request = std::make_shared<ProfilesRequest>();
  return {.name = "profiles",
          .summary = "List the shipped profiles, or show what the named ones offer and refuse",
          .example = "p11emu profiles pci-3des my-device.toml",
          .options = {{.name = "profile",
                       .value = "NAME_OR_FILE",
                       .help = "Shipped profiles or TOML files (default: all shipped ones)",
                       .store = [request](Text name) { request->named.push_back(name); },
                       .repeats = true},
                      {"--algorithms", "", "List the algorithms that a profile can give a price to",
                       [request](Text /*flag*/) { request->lists_algorithms = true; }}},
          .run = [request](const Output& output) { return show_profiles(*request, output); }};
}

}  // namespace p11emu::clients
