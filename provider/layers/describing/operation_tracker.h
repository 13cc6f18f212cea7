#pragma once

#include <atomic>
#include <vector>

#include "emulator/call.h"
#include "provider/interface/saved_states.h"
#include "provider/interface/session_states.h"
#include "provider/layers/describing/object_tracker.h"

namespace p11emu {

// Knows which algorithm and key size each session's operations use, by watching the calls. It lies
// below every layer that closes sessions, so that it sees them all end.
class OperationTracker final : public StackedLayer {
 public:
  // Keys are described by `objects`. Without that, only their sizes are read, from `keys`, and
  // whether they are token objects if that is asked for.
  OperationTracker(std::unique_ptr<Layer> below, Layer& keys, ObjectTracker* objects,
                   bool tells_token_keys)
      : StackedLayer(std::move(below)),
        keys_(keys),
        objects_(objects),
        tells_token_keys_(tells_token_keys) {}

  Status handle(const Invocation& call) override;

  // These two describe the key in `described`, unless that is null.

  // What `mechanism` does with `key`, which may be CK_INVALID_HANDLE.
  Operation identify(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE mechanism, Role role,
                     CK_OBJECT_HANDLE key, TracedObject* described = nullptr);
  // The operation of this kind that the session began last.
  Operation current(CK_SESSION_HANDLE session, OperationKind kind, TracedObject* described);
  // Of the one that came with C_VerifySignatureInit.
  ByteCount signature_size(CK_SESSION_HANDLE session);

 private:
  struct Keyed {
    Operation operation;
    // Just its handle, without `objects_`.
    TracedObject key;
  };

  struct Identified {
    CK_MECHANISM_TYPE mechanism;
    Keyed keyed;
  };

  struct SessionState {
    PerKind<Keyed> operations;
    // Asking a wrapped module for a key's size can take longer than the device takes in all.
    std::vector<Identified> identified;
    // The last key that could not be seen, and may be after a login.
    Keyed unseen;
    std::uint64_t handle_epoch = 0;
    ByteCount signature_size;
  };

  // Lasts until the session's next one.
  const Keyed& look_up(SessionState& state, CK_SESSION_HANDLE session, CK_MECHANISM_TYPE mechanism,
                       Role role, CK_OBJECT_HANDLE key);
  const Keyed& learn(SessionState& state, CK_SESSION_HANDLE session, CK_MECHANISM_TYPE mechanism,
                     Role role, CK_OBJECT_HANDLE key);
  void note_begun(const Invocation& call, const args::Begin& begin);
  void note(const Invocation& call);
  rules::ObjectFacts read_size(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key,
                               CK_ATTRIBUTE_TYPE type);
  void remember_saved(CK_SESSION_HANDLE session, ByteView state);
  void recall_saved(CK_SESSION_HANDLE session, ByteView state);

  Layer& keys_;
  ObjectTracker* objects_;
  bool tells_token_keys_;
  SessionStates<SessionState> sessions_;
  // Changes whenever an object handle may have become free for another key.
  std::atomic<std::uint64_t> handle_epoch_ = 0;
  SavedStates<PerKind<Keyed>> saved_;
};

}  // namespace p11emu
