#include "provider/layers/tracing/trace_layer.h"

#include <algorithm>

#include "provider/layers/describing/new_objects.h"
#include "provider/layers/describing/priced_objects.h"
#include "provider/layers/timing/driver_layer.h"
#include "provider/layers/tracing/evidence_reader.h"

namespace p11emu {
namespace {

constexpr OperationSet set_of(OperationKind kind) {
  return static_cast<OperationSet>(1U << static_cast<unsigned>(kind));
}
static_assert(set_of(OperationKind::kDigest) == operations::kDigest &&
              set_of(OperationKind::kMessageVerify) == operations::kMessageVerify);

// Notes what a call that has returned did to sessions, objects and operations.
struct EffectReader {
  TracedCall& traced;
  Status status;

  void note(const NewObjects& made) const {
    // A handle is set only if the call succeeded.
    if (!status.ok()) {
      return;
    }
    made.for_each_handle([&](CK_OBJECT_HANDLE each) { traced.handles.push_back(each); });
    for (std::size_t half = 0; half < made.count; ++half) {
      if (made.handles[half] != nullptr && token_flag_in(made.templates[half]) != true) {
        traced.made[half] = *made.handles[half];
      }
    }
  }

  void works_on(OperationSet set, bool ends) const {
    traced.uses = set;
    traced.ends = ends ? set : 0;
  }

  // Its outcome does not show that it only asked for a size, which coalescing must know.
  void note_failed_query(const ByteOutput& output) const {
    traced.detail = !status.ok() && output.is_size_query() ? kFailedSizeQuery : 0;
  }

  void operator()(const args::OpenSession& open) const {
    traced.slot = open.slot;
    traced.detail = open.flags;
    traced.call.session = status.ok() ? open.session : CK_INVALID_HANDLE;
  }
  void operator()(const args::CloseAllSessions& close) const { traced.slot = close.slot; }
  void operator()(const args::InitToken& init) const { traced.slot = init.slot; }
  void operator()(const args::Login& login) const { traced.detail = login.user; }

  void operator()(const args::Begin& begin) const { works_on(set_of(begin.kind), false); }
  void operator()(const args::Step& step) const {
    works_on(set_of(step.kind), step.ends_operation(status));
    note_failed_query(step.output);
  }
  void operator()(const args::DualStep& step) const {
    works_on(set_of(step.cipher) | set_of(step.hash), step.ends_operations(status));
    note_failed_query(step.output);
  }
  void operator()(const args::MessageStep& step) const {
    works_on(set_of(step.kind), step.part == MessagePart::kClose && status.ok());
  }
  void operator()(const args::DigestKey& /*key*/) const {
    works_on(operations::kDigest, !status.ok());
  }
  void operator()(const args::FindInit& /*find*/) const { works_on(operations::kSearch, false); }
  void operator()(const args::Find& find) const {
    works_on(operations::kSearch, false);
    if (status.ok()) {
      const auto found = find.objects.first(std::min(find.found, find.objects.size()));
      traced.handles.assign(found.begin(), found.end());
    }
  }
  void operator()(const args::FindFinal& /*find*/) const { works_on(operations::kSearch, true); }
  void operator()(const args::Abort& abort) const {
    if (status == abort.result) {
      traced.ends = (abort.kinds & CKF_FIND_OBJECTS) != 0 ? operations::kSearch : 0;
      for_each_kind(abort.kinds, [&](OperationKind kind) { traced.ends |= set_of(kind); });
    }
  }

  void operator()(const args::CopyObject& call) const {
    traced.object = token_flag_in(call.changes) ? CK_INVALID_HANDLE : call.original;
    note(new_objects_of(call));
  }
  void operator()(const args::DestroyObject& call) const { traced.object = call.object; }

  template <class Other>
  void operator()(const Other& arguments) const {
    if constexpr (requires { new_objects_of(arguments); }) {
      note(new_objects_of(arguments));
    }
  }
};

}  // namespace

Status TraceLayer::handle(const Invocation& call) {
  Status status;
  recorder_.record_with([&](TracedCall& traced) {
    status = make(call, traced);
    // A blocking C_WaitForSlotEvent is one call, however often it polls.
    const auto* poll = status == CKR_NO_EVENT ? call.as<args::PollSlotEvent>() : nullptr;
    if (poll != nullptr && poll->begins_wait) {
      recorder_.record_wait(call.function);
    }
    return poll == nullptr;
  });
  return status;
}

[[gnu::always_inline]] inline Status TraceLayer::make(const Invocation& call, TracedCall& traced) {
  read_evidence(call, objects_, behaviour_, traced);
  const Status status = describer_.describe(
      call, traced.call,
      [&](Invocation& described) {
        described.refused_by = &traced.rule;
        described.injected = &traced.injected;
        return driver_ != nullptr ? driver_->handle_traced(described, traced)
                                  : below().handle(described);
      },
      &traced);
  traced.result = status.code();
  std::visit(EffectReader{traced, status}, call.arguments);
  if (const auto* search = call.as<args::FindInit>(); search != nullptr && status.ok()) {
    traced.detail = objects_.redactor().number_of_search(search->match);
  }
  if (traced.made != std::array<std::uint64_t, 2>() && !changes_templates_) {
    for (std::size_t half = 0; half < traced.templates.size(); ++half) {
      objects_.learn(call.session, traced.made[half], traced.templates[half]);
    }
  }
  traced.duration = recorder_.clock().now() - traced.start;
  if (const auto* batch = call.as<args::Batch>()) [[unlikely]] {
    traced.batch = describer_.describe_results(call, *batch, status, traced.call);
  }
  return status;
}

}  // namespace p11emu
