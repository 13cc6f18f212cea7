#include "clients/manage/tokens/token_reports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "clients/module/module_error.h"
#include "common/cryptoki/names.h"
#include "common/text/phrases.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

struct ObjectKind {
  CK_OBJECT_CLASS object_class;
  const char* name;
};

constexpr auto kObjectKinds = std::to_array<ObjectKind>({{CKO_PRIVATE_KEY, "private key"},
                                                         {CKO_PUBLIC_KEY, "public key"},
                                                         {CKO_SECRET_KEY, "secret key"},
                                                         {CKO_CERTIFICATE, "certificate"}});

std::string state_of(const Token& token) {
  if (!token.has(CKF_USER_PIN_INITIALIZED)) {
    return "no user PIN";
  }
  if (token.has(CKF_USER_PIN_LOCKED)) {
    return "user PIN locked";
  }
  if (token.has(CKF_SO_PIN_LOCKED)) {
    return "SO PIN locked";
  }
  return token.has(CKF_WRITE_PROTECTED) ? "write-protected" : "ready";
}

Table token_table(const std::vector<Token>& tokens) {
  Table table{{"tokens", "Initialised tokens"},
              {{"label", "label"}, {"slot", "slot"}, {"serial", "serial"}, {"state", "state"}}};
  for (const Token& token : tokens) {
    table.rows.push_back({token.label(), token.slot, serial_of(token), state_of(token)});
  }
  return table;
}

void add_unreadable_tokens(Table& table, const Module& module) {
  for (const CK_SLOT_ID slot : module.slots()) {
    CK_TOKEN_INFO token{};
    if (const CK_RV result = module->C_GetTokenInfo(slot, &token);
        result != CKR_OK && result != CKR_TOKEN_NOT_PRESENT) {
      CK_SLOT_INFO info{};
      P11EMU_CALL(module, C_GetSlotInfo, slot, &info);
      const std::string cause = result == CKR_TOKEN_NOT_RECOGNIZED
                                    ? read_padded(info.slotDescription)
                                    : return_value_name(result);
      table.rows.push_back({{}, slot, {}, "unreadable (" + cause + ")"});
    }
  }
}

// It names no label and no state, because scripts search the list for those.
std::string list_answer(std::size_t tokens, std::size_t unreadable) {
  if (tokens == 0) {
    return "There is no token: 'p11emu token init' makes one.";
  }
  return fmt::format("The module has {}{}.", counted(tokens, "token"),
                     unreadable == 0 ? "" : fmt::format(", and cannot read {}", unreadable));
}

std::string import_answer(const std::vector<ImportedObject>& objects) {
  std::vector<std::string> stored;
  for (const ObjectKind& kind : kObjectKinds) {
    const auto count = std::ranges::count_if(objects, [&](const ImportedObject& object) {
      return object.kind == kind.object_class && !object.was_there;
    });
    if (count > 0) {
      stored.push_back(counted(count, kind.name));
    }
  }
  if (stored.empty()) {
    return "Nothing was imported, because the token has it all already.";
  }
  const auto known = std::ranges::count(objects, true, &ImportedObject::was_there);
  return fmt::format(
      "Imported {}.{}", listed_in_words(stored),
      known == 0 ? "" : fmt::format(" The token had {} already.", counted(known, "other object")));
}

std::string migration_answer(const MigrationOutcome& outcome) {
  std::uint64_t copied = 0;
  std::uint64_t objects = 0;
  for (const MigratedToken& token : outcome.tokens) {
    copied += token.objects ? 1 : 0;
    objects += token.objects.value_or(0);
  }
  std::vector<std::string> sentences;
  if (!outcome.failures.empty()) {
    sentences.emplace_back("Not every token could be copied: the error messages say why.");
  }
  if (copied > 0) {
    sentences.push_back(
        fmt::format("Copied {} with {}.", counted(copied, "token"), counted(objects, "object")));
  }
  if (const std::uint64_t known = outcome.tokens.size() - copied; known > 0) {
    sentences.push_back(counted(known, "token was", "tokens were") + " there already.");
  }
  return fmt::to_string(fmt::join(sentences, " "));
}

}  // namespace

Report token_list_report(const Module& module) {
  Table table = token_table(module.initialised_tokens());
  const std::size_t readable = table.rows.size();
  add_unreadable_tokens(table, module);
  return {.name = {"token", "Tokens"},
          .tables = {table},
          .findings = {list_answer(table.rows.size(), table.rows.size() - readable)}};
}

Report new_token_report(const Token& token) {
  return {.name = {"token", "Tokens"},
          .tables = {token_table({token})},
          .findings = {fmt::format("Made the token {}.", in_quotes(token.label()))}};
}

Report deletion_report(const DeletedToken& token) {
  return {.name = {"token", "Tokens"},
          .tables = {{{"deleted", "Deleted"},
                      {{"label", "label"}, {"serial", "serial"}},
                      {{token.label, token.serial}}}},
          .findings = {fmt::format("Deleted the token {} and all its keys.",
                                   token.label.empty() ? token.serial : in_quotes(token.label))}};
}

Report import_report(const std::vector<ImportedObject>& objects, std::vector<std::string> notes) {
  Table table{{"objects", "Objects"},
              {{"kind", "object"}, {"label", "label"}, {"id", "id"}, {"state", "state"}}};
  for (const ImportedObject& object : objects) {
    table.rows.push_back(
        {std::ranges::find(kObjectKinds, object.kind, &ObjectKind::object_class)->name,
         object.label, fmt::format("{:02x}", fmt::join(object.id, "")),
         std::string(object.was_there ? "already there" : "imported")});
  }
  return {.name = {"token", "Import"},
          .tables = {table},
          .notes = std::move(notes),
          .findings = {import_answer(objects)}};
}

Report migration_report(const MigrationOutcome& outcome) {
  Table table{
      {"tokens", "Tokens from SoftHSM2"},
      {{"label", "label"}, {"serial", "serial"}, {"objects", "objects"}, {"state", "state"}}};
  for (const MigratedToken& token : outcome.tokens) {
    table.rows.push_back({token.label, token.serial, or_empty(token.objects),
                          std::string(token.objects ? "copied" : "already there")});
  }
  Report report{.name = {"token", "Migration"},
                .tables = {table},
                .notes = outcome.notes,
                .findings = {migration_answer(outcome)}};
  if (!std::ranges::all_of(outcome.tokens,
                           [](const auto& token) { return token.objects.has_value(); })) {
    report.notes.emplace_back(
        "A token that is already there is left as it is: delete it to copy it again.");
  }
  return report;
}

}  // namespace p11emu::clients
