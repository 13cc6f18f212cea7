#include "clients/measure/steps/modelled_calls.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "emulator/breakdown.h"
#include "emulator/operation.h"

namespace p11emu::clients {
namespace {

using enum Action;

// What the key wrap of RFC 3394 adds.
constexpr ByteCount kWrapCheck = 8_B;

// The one call that does all of the step's first algorithm.
Call whole_call(const Step& step) {
  Call call = single_part_calls(step.algorithm, step.input_size(), step.key_bits).back();
  if (step.action == kEncrypt && step.uses_key_pair()) {
    call.operation.role = Role::kEncrypt;
    call.out.size = std::exchange(call.extra_in, {});
  } else if (step.action == kDecrypt) {
    call.operation.role = Role::kDecrypt;
    std::swap(call.in, call.out);
  }
  call.in.offset = call.out.offset = static_cast<std::uint16_t>(step.offset.count());
  return call;
}

Call second_call(const Step& step) { return whole_call(step_of(*step.second, step.bytes)); }

JobCall init_for(const Call& whole) {
  return {{.kind = CallKind::kInit, .operation = whole.operation}};
}

JobCall final_for(Call whole, ByteCount already_out) {
  whole.kind = CallKind::kFinal;
  whole.in = {};
  whole.out.size = whole.out.size - already_out;
  return {whole};
}

JobCall batch_of(const Step& step) {
  Call each = whole_call(step);
  if (step.second) {
    const Call mac = second_call(step);
    each.second = mac.operation;
    each.extra_in = step.header;
    each.out.size = each.out.size + mac.out.size;
  }
  return {{.function = Function::C_SubmitBatch, .kind = CallKind::kBatch},
          std::vector(step.operations(), each)};
}

std::vector<JobCall> calls_in_parts(const Step& step) {
  const Call whole = whole_call(step);
  // The tag of a message to decrypt follows its last part, and none of it is given out unchecked.
  const ByteCount tag = whole.in.size - step.input_size();
  const bool streams = step.algorithm.family() == Family::kCipher && tag.empty();
  Call update = whole;
  update.kind = CallKind::kUpdate;
  update.function = function_of(CallKind::kUpdate, whole.operation.role);
  std::vector<JobCall> calls = {init_for(whole)};
  if (step.second) {
    update.kind = CallKind::kDualUpdate;
    update.function = Function::C_DigestEncryptUpdate;
    update.second = second_call(step).operation;
    calls.insert(calls.begin(), init_for(second_call(step)));
  }
  for (const auto& [start, size] : step.parts()) {
    const bool is_last = size != 0 && start + size == step.input_size().count();
    update.in = {ByteCount(size) + (is_last ? tag : 0_B),
                 static_cast<std::uint16_t>((whole.in.offset + start) % kWidestBus)};
    update.out.size = ByteCount(streams ? size : 0);
    calls.push_back({update});
  }
  calls.push_back(final_for(whole, streams ? step.input_size() : 0_B));
  if (step.second) {
    calls.push_back(final_for(second_call(step), 0_B));
    calls.back().call.out.offset = whole.out.offset;
  }
  return calls;
}

// Wrapping, unwrapping and deriving take one call, whatever their algorithm is.
JobCall key_call(const Step& step, Function function) {
  Call call{
      .function = function, .kind = CallKind::kSingle, .operation = whole_call(step).operation};
  const ByteCount wrapped =
      step.uses_key_pair() ? ByteCount(step.key_bits / 8) : kWrappedKeySize + kWrapCheck;
  call.in.size = step.action == kUnwrap ? wrapped : 0_B;
  call.out.size = step.action == kWrap ? wrapped : 0_B;
  return {call};
}

std::vector<JobCall> calls_before_destroying(const Step& step) {
  if (step.batch != 0 || step.action == kEncryptThenMac) {
    return {batch_of(step)};
  }
  if (step.is_multi_part()) {
    return calls_in_parts(step);
  }
  const JobCall whole{whole_call(step)};
  switch (step.action) {
    case kWrap:
      return {key_call(step, Function::C_WrapKey)};
    case kUnwrap:
      return {key_call(step, Function::C_UnwrapKey)};
    case kAgree:
    case kDerive:
      return {key_call(step, Function::C_DeriveKey)};
    case kRandom:
    case kGenerate:
    case kEncapsulate:
    case kDecapsulate:
      return {whole};
    default:
      return {init_for(whole.call), whole};
  }
}

}  // namespace

std::vector<JobCall> calls_of_step(const Step& step) {
  std::vector<JobCall> calls = calls_before_destroying(step);
  if (step.makes_key()) {
    const bool is_pair = step.action == kGenerate && step.uses_key_pair();
    calls.insert(calls.end(), is_pair ? 2 : 1, JobCall{{.function = Function::C_DestroyObject}});
  }
  return calls;
}

std::vector<Call> timed_calls_of(const Step& step) {
  std::vector<Call> calls;
  std::ranges::transform(calls_before_destroying(step), std::back_inserter(calls), &JobCall::call);
  return calls;
}

std::vector<Call> all_calls_of(std::span<const Step> steps) {
  std::vector<Call> calls;
  for (const Step& step : steps) {
    std::ranges::transform(calls_of_step(step), std::back_inserter(calls), &JobCall::call);
  }
  return calls;
}

}  // namespace p11emu::clients
