// What signals do to a command.
#pragma once

namespace p11emu::clients {

// From now on the first SIGINT or SIGTERM only sets was_interrupted(), which spends every budget,
// so that the command reports what it has. A second one ends the process.
void spend_budgets_on_interrupt();
// For a command that may have objects on a token. Losing the terminal is an interruption too,
// unless that is ignored, as under nohup, and a second one says what it may leave behind.
void expect_token_objects();
// In a worker that was forked later, whether the command was.
bool was_interrupted();

}  // namespace p11emu::clients
