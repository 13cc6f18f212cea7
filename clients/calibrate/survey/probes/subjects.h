// The survey's probes, by subject. Each starts from a call that the original has accepted and
// changes one thing in it, so that a refusal has one suspect.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "clients/calibrate/survey/probes/trial.h"

namespace p11emu::clients::survey {

// In the order in which they rest on each other.
void probe_functions(Fieldwork& work);
void probe_plain_objects(Fieldwork& work);
void probe_operations(Fieldwork& work);
void probe_unlisted_uses(Fieldwork& work);
void probe_sessions(Fieldwork& work);
void probe_parameters(Fieldwork& work);
void probe_key_sizes(Fieldwork& work);
void probe_templates(Fieldwork& work);
void probe_stored_objects(Fieldwork& work);
void probe_wrong_keys(Fieldwork& work);
void probe_damaged_input(Fieldwork& work);
void probe_mistakes(Fieldwork& work);
void probe_input_sizes(Fieldwork& work);
void probe_without_login(Fieldwork& work);
void probe_order_of_checks(Fieldwork& work);

// Tries the sizes in turn, as long as the device is quick. If it refuses from one of them on, finds
// the limit, in steps of `unit`. Returns the least size over it, or 0.
std::uint32_t find_limit(Inquiry& inquiry, std::span<const std::uint32_t> sizes, std::uint32_t unit,
                         const std::function<const Record&(std::uint32_t)>& ask);

// The plain objects that stand for all: one of each class for each way to make it, and more types
// of key where that is quick.
std::vector<const Record*> typical_objects(const Fieldwork& work);

}  // namespace p11emu::clients::survey
