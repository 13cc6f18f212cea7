#pragma once

#include <array>

#include "provider/token/objects/authority.h"
#include "provider/token/objects/object_access.h"
#include "provider/token/slots/open_token.h"

namespace p11emu::token {

// The objects of a token as one session sees them, and the calls that manage them.
class ObjectView final : public ObjectAccess {
 public:
  ObjectView(OpenToken& token, CK_SESSION_HANDLE session, bool read_write, SnapshotHolder& holder)
      : token_(token), holder_(holder), session_(session), read_write_(read_write) {}

  const ObjectPtr& lookup(CK_OBJECT_HANDLE handle) override;
  Status check(const Blueprint& blueprint) override;
  Status create(std::span<const Blueprint> blueprints,
                std::span<CK_OBJECT_HANDLE> handles) override;

  Status run(const args::CreateObject& call);
  Status run(const args::CopyObject& call);
  Status run(const args::DestroyObject& call);
  Status run(const args::GetObjectSize& call);
  Status run(const args::GetAttributes& call);
  Status run(const args::SetAttributes& call);
  Status run(const args::FindInit& call);
  Status run(const args::Find& call);
  Status run(const args::FindFinal& call);
  void end_search() { search_.reset(); }
  void drop_retired();

  // Null if nobody is logged in.
  [[nodiscard]] const Login* login() const { return login_.get(); }
  void set_login(std::shared_ptr<const Login> login);

  // For a call that failed: if a `lookup` in it could not read the store or lacked a login, that is
  // the real cause.
  Status cause_of(Status failure) {
    return lookup_failure_.ok() ? failure : std::exchange(lookup_failure_, CKR_OK);
  }

 private:
  struct Cached {
    CK_OBJECT_HANDLE handle = CK_INVALID_HANDLE;
    std::uint64_t changes = 0;
    ObjectPtr object;
  };
  // Odd, so that handles of either parity spread over all of it.
  static constexpr std::size_t kCacheSize = 61;

  const ObjectPtr& cached_lookup(CK_OBJECT_HANDLE handle);
  void refill(Cached& cached, CK_OBJECT_HANDLE handle);
  Result<const AttributeSet*> attributes_of(CK_OBJECT_HANDLE handle);
  Status add(std::span<AttributeSet> objects, std::span<CK_OBJECT_HANDLE> handles);
  [[nodiscard]] Viewer viewer() const { return Viewer(login_.get()); }
  [[nodiscard]] Authority authority() const;

  OpenToken& token_;
  SnapshotHolder& holder_;
  const CK_SESSION_HANDLE session_;
  const bool read_write_;
  std::shared_ptr<const Login> login_;
  Status lookup_failure_;
  // What a search has still to give, last first.
  std::optional<std::vector<CK_OBJECT_HANDLE>> search_;
  std::array<Cached, kCacheSize> cache_;
  const ObjectPtr none_;
};

}  // namespace p11emu::token
