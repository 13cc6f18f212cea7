#pragma once

#include <map>
#include <mutex>

#include "provider/interface/saved_states.h"
#include "provider/interface/session_states.h"
#include "provider/rules/live_call.h"

namespace p11emu::rules {

// Makes the token below behave as the profile's device: it has the Rulebook decide each call, and
// refuses, ignores or changes it. It lies below coalescing, so it sees what the device would.
class RulesLayer final : public StackedLayer {
 public:
  // Keeps both references.
  RulesLayer(std::unique_ptr<Layer> below, Layer& back_end, Attachment& device);

  Status handle(const Invocation& call) override;

 private:
  struct Dispatch;

  Status without_session(const Invocation& call);
  Status open(const Invocation& call, const args::OpenSession& opening);
  Status close(const Invocation& call);
  Status submit(const Invocation& call, const args::Batch& batch);
  Status save(CallScope& scope, const args::GetOperationState& get);
  Status restore(CallScope& scope, const args::SetOperationState& set);

  const LiveDevice device_;
  SessionStates<SessionState> sessions_;
  SavedStates<PerKind<Running>> saved_;
  // Guards `slots_`.
  std::mutex mutex_;
  // Each session holds its slot's state once, so these also count the sessions.
  std::map<CK_SLOT_ID, std::weak_ptr<SlotState>> slots_;
};

}  // namespace p11emu::rules
