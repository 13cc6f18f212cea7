#pragma once

#include <memory>

#include "common/cryptoki/function.h"
#include "provider/interface/arguments.h"

namespace p11emu {

class Timeline;
struct Call;
struct RuleText;

// One PKCS#11 call on its way down the stack.
struct Invocation {
  // What the application called. A layer may send other arguments down on its behalf.
  Function function;
  // CK_INVALID_HANDLE for calls without a session.
  CK_SESSION_HANDLE session;
  Arguments arguments;
  // Set by the driver layer, for the layers below it. Without it, the call is free.
  Timeline* timeline = nullptr;
  // What a layer above has worked out about these very arguments, if any has.
  const Call* description = nullptr;
  // If the call is traced: where a layer names the rule that refuses it, in texts that outlast it.
  RuleText* refused_by = nullptr;
  // For C_OpenSession: where its session comes among all that the device has given out.
  std::uint64_t session_serial = 0;
  // If the call is traced: where a layer says that a fault gave the result.
  bool* injected = nullptr;

  template <class Args>
  [[nodiscard]] const Args* as() const {
    return std::get_if<Args>(&arguments);
  }

  // For a result that is a fault's doing.
  Status injecting(Status result) const {
    if (injected != nullptr) {
      *injected = true;
    }
    return result;
  }

  // Another call on the same session and timeline.
  [[nodiscard]] Invocation with(const Arguments& other) const {
    return {function, session, other, timeline, nullptr, refused_by, session_serial, injected};
  }

  // A call of a layer's own on the same session, which takes none of the device's time.
  [[nodiscard]] Invocation unpriced(const Arguments& other) const {
    return {function, session, other};
  }

  // The same call, sent to a session that the application does not see.
  [[nodiscard]] Invocation on(CK_SESSION_HANDLE other) const {
    return {function, other, arguments};
  }
};

// The built-in token, a wrapped module, or something stacked on either. It is made by
// C_Initialize and destroyed by C_Finalize, and any number of threads call it in between.
class Layer {
 public:
  Layer() = default;
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  virtual Status handle(const Invocation& call) = 0;

  // Lets go of whatever a child must not inherit, such as a token's open files. No other thread
  // is working in the stack. The parent goes on using the layer; the child never touches it.
  virtual void before_fork() noexcept {}
};

// A layer that owns the one below it.
class StackedLayer : public Layer {
 public:
  explicit StackedLayer(std::unique_ptr<Layer> below) : below_(std::move(below)) {}

  void before_fork() noexcept override { below_->before_fork(); }

 protected:
  [[nodiscard]] Layer& below() const { return *below_; }

 private:
  std::unique_ptr<Layer> below_;
};

}  // namespace p11emu
