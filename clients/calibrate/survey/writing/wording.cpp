#include "clients/calibrate/survey/writing/wording.h"

#include <fmt/format.h>

#include "clients/calibrate/survey/writing/behaviour_text.h"

namespace p11emu::clients::survey {

Wording wording_of_refusal(const Feature& cause) {
  const Topic topic = cause.topic;
  if (cause.aspect == Aspect::kCall) {
    return {5, "call", "The device refuses this call.",
            "Do without it, or use another mechanism or kind of object."};
  }
  if (cause.subject == Subject::kParameter || topic == Topic::kParameterBytes) {
    return {7, "parameter", "The device does not take this parameter.",
            "Choose a value that the rule does not name."};
  }
  if (topic == Topic::kBits || topic == Topic::kCurve) {
    return {6, "key-size", "The device does not take a key of this size or curve.",
            "Choose one that the rule does not name."};
  }
  if (cause.subject == Subject::kKey || cause.subject == Subject::kWrapped) {
    return {6, "key", "The device does not take such a key here.",
            "Use a key of the mechanism's type, made for this use."};
  }
  switch (topic) {
    case Topic::kLogin:
      return {1, "login", "The device needs a login for this.", "Log in first."};
    case Topic::kSession:
      return {2, "read-only-session", "The device needs a session that can write.",
              "Open it with CKF_RW_SESSION."};
    case Topic::kActive:
    case Topic::kRunning:
      return {3, "busy-session", "The session is in the middle of something else.",
              "Finish that first, or use a second session."};
    case Topic::kLacks:
      return {4, "unlisted-mechanism", "The device does not offer the mechanism for this use.",
              "Choose one that C_GetMechanismList and C_GetMechanismInfo give."};
    case Topic::kAttributeType:
      return {9, "reading", "The device does not give this attribute of such an object.",
              "Do without it."};
    case Topic::kAttributeValue:
      return {8, "template", "The device does not take this template.",
              "Change the attribute that the rule names."};
    case Topic::kUpdated:
      return {9, "parts", "The device does not take this order of calls.",
              "Use one call, or updates and then the final call."};
    default:
      return {9, "input-size", "The device does not take input of this length.",
              "Choose a length that the rule does not name."};
  }
}

Wording wording_of(const Finding& finding) {
  using enum Finding::Effect;
  switch (finding.effect) {
    case kAbsent:
      return {0, "absent-functions", "The module does not have this function.", "Do without it."};
    case kRefuse:
      return wording_of_refusal(finding.scope.cause ? finding.scope.cause->feature : kCalled);
    case kIgnore:
      return {10, "tolerated-change",
              "The device takes a change that the built-in token refuses. Here it has no effect.",
              "Do not rely on it."};
    case kTolerate:
      return {14, "tolerated", "The device lets this mistake pass.",
              "Mend the call, since other tokens refuse it."};
    case kReport:
      return {15, "reported-attributes", "The device gives these values however a key was made.",
              "Do not rely on them."};
    case kRecode:
      return kCodesWording;
    case kForce:
      return {11, "forced-attributes",
              "The device sets these attributes whatever the template says.",
              "Read them back if they matter."};
    case kDefault:
      return {12, "defaults", "These are the device's defaults.",
              "Put the attributes that you need in the template."};
    default:
      return {13, "tolerated-attributes",
              "The device takes attributes that the built-in token refuses. Here they are dropped.",
              "Leave them out, since other tokens refuse them."};
  }
}

std::string table_text(std::string_view name, std::string_view body, const Wording& wording) {
  return fmt::format("\n[rules.{}]\n{}why = \"{}\"\ninstead = \"{}\"\n{}", name, body, wording.why,
                     wording.instead, kMeasured);
}

}  // namespace p11emu::clients::survey
