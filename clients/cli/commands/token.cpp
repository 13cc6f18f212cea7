#include <fmt/format.h>
#include <openssl/crypto.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "clients/cli/commands/commands.h"
#include "clients/manage/tokens/import.h"
#include "clients/manage/tokens/life_cycle.h"
#include "clients/manage/tokens/migration.h"
#include "clients/manage/tokens/token_reports.h"
#include "clients/manage/tokens/turn.h"
#include "clients/module/connection.h"
#include "clients/module/module_error.h"
#include "clients/process/environment.h"
#include "clients/traces/recording.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

Option module_option(std::optional<std::filesystem::path>& module) {
  return {"--module", "FILE", "The PKCS#11 module (default: p11emu's own)", store_in(module)};
}

Command init_command() {
  struct Arguments {
    std::string label;
    Secret so_pin{"the SO PIN", "--so-pin"};
    Secret pin{"the user's PIN", "--pin"};
    Environment::Variables settings;
    std::optional<std::filesystem::path> module;
  };
  const auto given = std::make_shared<Arguments>();
  if (const char* pin = std::getenv("P11EMU_PIN")) {
    given->pin.given = pin;
  }
  return {
      .name = "init",
      .summary = "Make a new token",
      .example = "p11emu token init --label demo",
      .options =
          {{"--label", "LABEL", "The name by which programs find the token", store_in(given->label),
            /*required=*/true},
           {"--so-pin", "PIN", "The security officer's PIN (default: a prompt)",
            store_in(given->so_pin.given)},
           {"--pin", "PIN", "The user's PIN (default: P11EMU_PIN, else a prompt)",
            store_in(given->pin.given)},
           {"--throwaway", "",
            "Make a throwaway token for tests, whose PINs are quick to check and so easy to guess",
            [given](const std::string& /*flag*/) { given->settings["P11EMU_STRETCH"] = "off"; }},
           module_option(given->module)},
      .run = [given](const Output& output) {
        const Environment settings(given->settings);
        const Turn turn(given->module);
        const Module module(given->module.value_or(own_module_path()));
        output.write(new_token_report(make_token(module, given->label, given->so_pin, given->pin)));
        return kExitSuccess;
      }};
}

Command list_command() {
  const auto module = std::make_shared<std::optional<std::filesystem::path>>();
  return {.name = "list",
          .summary = "List the tokens",
          .example = "p11emu token list",
          .options = {module_option(*module)},
          .run = [module](const Output& output) {
            output.write(token_list_report(Module(module->value_or(own_module_path()))));
            return kExitSuccess;
          }};
}

Command delete_command() {
  const auto given = std::make_shared<Deletion>();
  return {
      .name = "delete",
      .summary = "Destroy a built-in token and all its keys",
      .example = "p11emu token delete --token demo",
      .options = {{"--token,--label", "LABEL", "The token, by its label", store_in(given->label)},
                  {"--serial", "NUMBER", "The token, by its serial number",
                   store_in(given->serial)},
                  {"--confirm", "LABEL",
                   "Confirm by giving its label or serial number again (default: a prompt)",
                   store_in(given->confirmation)}},
      .run = [given](const Output& output) {
        output.write(deletion_report(delete_token(*given)));
        return kExitSuccess;
      }};
}

Bytes parse_id(const std::string& text) {
  const std::string digits = text.substr(text.starts_with("0x") ? 2 : 0);
  Bytes id(digits.size());
  std::size_t size = 0;
  if (OPENSSL_hexstr2buf_ex(id.data(), id.size(), &size, digits.c_str(), ':') != 1 || size == 0) {
    throw UsageError(
        fmt::format("expected pairs of hexadecimal digits, found {}", in_quotes(text)));
  }
  id.resize(size);
  return id;
}

struct ImportArguments {
  std::vector<std::filesystem::path> files;
  std::optional<CK_KEY_TYPE> secret_type;
  std::optional<SecretEncoding> encoding;
  ChosenNames names;
  Secret password{"the files' password", "--password"};
  Target target;
};

std::vector<ImportedObject> store_on_token(const ImportArguments& given, const KeyFiles& found) {
  // A Connection would make a throwaway token, and the keys would go with it.
  if (Module(given.target.module.value_or(own_module_path())).initialised_tokens().empty()) {
    throw std::runtime_error("there is no token: make one with 'p11emu token init'");
  }
  const Turn turn(given.target.module);
  const Connection connection(given.target);
  const Session session(connection.module(), connection.token().slot, CKF_RW_SESSION);
  CK_SESSION_INFO info{};
  P11EMU_CALL(session, C_GetSessionInfo, session.handle(), &info);
  if (info.state != CKS_RW_USER_FUNCTIONS && connection.token().has(CKF_LOGIN_REQUIRED)) {
    throw UsageError("give the user's PIN with --pin or P11EMU_PIN");
  }
  return import_keys(session, found, given.names);
}

KeyFiles read_files(ImportArguments& given) {
  if (!given.secret_type) {
    if (given.encoding) {
      throw UsageError("--encoding is for secret keys: add --secret TYPE");
    }
    return read_key_files(given.files,
                          [&] { return given.password.given.emplace(given.password.value()); });
  }
  KeyFiles found;
  for (const std::filesystem::path& file : given.files) {
    found.secret_keys.push_back(read_secret_key(file, *given.secret_type, given.encoding));
  }
  return found;
}

Command import_command() {
  const auto given = std::make_shared<ImportArguments>();
  std::vector<Option> options = target_options(given->target);
  std::erase_if(options, [](const Option& option) {
    return option.name == "--key" || option.name == "--profile";
  });
  options.insert(
      options.begin(),
      {{.name = "file",
        .value = "FILE",
        .help = "Keys and certificates, as PEM, DER, PKCS#7, PKCS#12 or OpenSSH keys",
        .store = [given](const std::string& file) { given->files.emplace_back(file); },
        .required = true,
        .repeats = true},
       {"--label", "LABEL", "The key's label (default: its certificate's name, else its file's)",
        store_in(given->names.label)},
       {"--id", "HEX", "The key's id (default: the SHA-1 hash of its public value)",
        [given](const std::string& id) { given->names.id = parse_id(id); }},
       {"--secret", "TYPE",
        "Each file is a bare secret key: aes, des3, des2, des, chacha20 or generic",
        [given](const std::string& type) { given->secret_type = parse_secret_type(type); }},
       {"--encoding", "NAME",
        "How a secret key is written: raw, hex or base64 (default: judged from the file)",
        [given](const std::string& name) { given->encoding = parse_secret_encoding(name); }},
       {"--password", "PASSWORD", "The password of encrypted files (default: a prompt)",
        store_in(given->password.given)}});
  return {.name = "import",
          .summary = "Store keys and certificates on a token",
          .example = "p11emu token import key.pem certificate.pem --token demo --label server",
          .options = options,
          .run = [given](const Output& output) {
            const KeyFiles found = read_files(*given);
            output.write(import_report(store_on_token(*given, found), found.notes));
            return kExitSuccess;
          }};
}

Command migrate_command() {
  const auto given = std::make_shared<Migration>();
  if (const char* pin = std::getenv("P11EMU_PIN")) {
    given->pin = pin;
  }
  return {.name = "migrate",
          .summary = "Copy SoftHSM2's tokens, with all their objects and the same PINs",
          .example = "p11emu token migrate --from /var/lib/softhsm/tokens",
          .options =
              {{"--from", "FOLDER",
                "SoftHSM2's token folder (its directories.tokendir), or one token's folder in it",
                store_in(given->from), /*required=*/true},
               {"--token,--label", "LABEL", "Copy only this token (default: all)",
                store_in(given->label)},
               {"--pin", "PIN", "The user's PIN (default: P11EMU_PIN, else a prompt)",
                store_in(given->pin)},
               {"--so-pin", "PIN", "The security officer's PIN (default: a prompt)",
                store_in(given->so_pin)},
               {"--new-so-pin", "PIN",
                "Give the copy this security officer's PIN, if the old one is lost",
                store_in(given->new_so_pin)},
               {.name = "--leave-out",
                .value = "FILE",
                .help = "Do not copy the object in this file",
                .store =
                    [given](const std::string& file) {
                      given->left_out.insert(std::filesystem::path(file).filename());
                    },
                .repeats = true}},
          .run = [given](const Output& output) {
            const MigrationOutcome outcome = migrate_tokens(*given);
            if (!outcome.tokens.empty()) {
              output.write(migration_report(outcome));
            }
            for (const std::string& failure : outcome.failures) {
              fmt::print(stderr, "p11emu: {}\n", on_one_line(failure));
            }
            return outcome.failures.empty() ? kExitSuccess : kExitFailure;
          }};
}

// A vendor's tool manages a device's tokens whatever its module forbids.
Command without_device(Command command) {
  command.run = [run = command.run](const Output& output) {
    setenv("P11EMU_PROFILE", "none", 1);
    // A trace then tells these calls from those of the programs that a script runs.
    program_invocation_short_name = const_cast<char*>(kTokenToolName);
    return run(output);
  };
  return command;
}

}  // namespace

Command token_command() {
  return {.name = "token",
          .summary = "Make, list, delete and migrate tokens, and import keys and certificates",
          .example = "p11emu token init --label demo",
          .subcommands = {without_device(init_command()), without_device(list_command()),
                          without_device(delete_command()), without_device(import_command()),
                          without_device(migrate_command())}};
}

}  // namespace p11emu::clients
