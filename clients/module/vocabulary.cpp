#include "clients/module/vocabulary.h"

#include "provider/cryptoki/names.h"

namespace p11emu::clients {

Vocabulary vocabulary() { return {function_names(), find_return_value}; }

Profile load_named_profile(std::string_view name_or_path) {
  return load_profile(name_or_path, vocabulary());
}

}  // namespace p11emu::clients
