// What the subcommands of `p11emu token` report.
#pragma once

#include <string>
#include <vector>

#include "clients/manage/tokens/import.h"
#include "clients/manage/tokens/life_cycle.h"
#include "clients/manage/tokens/migration.h"
#include "clients/report/report.h"

namespace p11emu::clients {

// The module's initialised tokens, and those that it cannot read.
Report token_list_report(const Module& module);
Report new_token_report(const Token& token);
Report deletion_report(const DeletedToken& token);
Report import_report(const std::vector<ImportedObject>& objects, std::vector<std::string> notes);
Report migration_report(const MigrationOutcome& outcome);

}  // namespace p11emu::clients
