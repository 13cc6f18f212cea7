// Finds out what a module offers and refuses, and writes it as a profile's behaviour.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "clients/measure/budget.h"
#include "clients/module/connection.h"

namespace p11emu::clients {

struct SurveyOptions {
  // The token's own keys that may be used where none can be made.
  std::vector<KeyUri> keys;
  // A call that takes longer is taken to hang. Generating a key pair gets twenty times as long.
  Duration patience = std::chrono::seconds(10);
};

struct Survey {
  // The tables [sources], [identity], [mechanisms] and [rules.*], to go at the end of a profile.
  std::string toml;
  // The mechanisms that the module offers and the built-in token cannot compute.
  std::vector<std::string> left_out;
  // Whole sentences.
  std::vector<std::string> not_learned;
  std::size_t mechanisms = 0;
  std::size_t rules = 0;
  std::size_t probes = 0;
  // Whether calls went unasked, for want of time or because the module stopped answering.
  bool was_cut_short = false;
};

// All calls are made by other processes, so it closes the connection and leaves it closed. No
// object is left of it. Throws std::runtime_error if the module cannot be reached at all.
Survey survey_module(Connection& connection, const SurveyOptions& options, const Budget& budget);

}  // namespace p11emu::clients
