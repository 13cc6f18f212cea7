#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/cryptoki/library.h"

namespace p11emu::clients {

// The C functions take no const pointers.
inline CK_UTF8CHAR_PTR c_text(std::string_view text) {
  return reinterpret_cast<CK_UTF8CHAR_PTR>(const_cast<char*>(text.data()));
}

// An open session. Unless asked otherwise it is read-only, so it cannot change the token.
class Session {
 public:
  Session(const Library& module, CK_SLOT_ID slot, CK_FLAGS flags = 0);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const FunctionList* operator->() const { return &module_.functions(); }
  [[nodiscard]] const Library& module() const { return module_; }
  [[nodiscard]] CK_SESSION_HANDLE handle() const { return handle_; }

  // Throws ModuleError, but not if that user is logged in already.
  void log_in(CK_USER_TYPE user, std::string_view pin) const;
  // False too if the module does not tell.
  [[nodiscard]] bool is_logged_in() const;

  [[nodiscard]] std::vector<CK_OBJECT_HANDLE> find(std::span<CK_ATTRIBUTE> match,
                                                   std::size_t at_most) const;
  [[nodiscard]] std::optional<CK_ULONG> number(CK_OBJECT_HANDLE object,
                                               CK_ATTRIBUTE_TYPE attribute) const;
  // Empty if the token does not tell.
  [[nodiscard]] std::vector<CK_BYTE> read(CK_OBJECT_HANDLE object,
                                          CK_ATTRIBUTE_TYPE attribute) const;

  // Ends the operations that may be under way.
  void abandon_operations() const;

 private:
  const Library& module_;
  CK_SESSION_HANDLE handle_ = CK_INVALID_HANDLE;
};

}  // namespace p11emu::clients
