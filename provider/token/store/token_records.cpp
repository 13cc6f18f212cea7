#include "provider/token/store/token_records.h"

namespace p11emu::token {
namespace {

using Access = Store::Access;

constexpr std::int64_t kMaxFailures = 10;

struct PinRecord {
  SecretBytes wrapped_key;
  std::int64_t failures = 0;

  [[nodiscard]] bool exists() const { return !wrapped_key.empty(); }
  [[nodiscard]] bool locked() const { return failures >= kMaxFailures; }
};

struct PinFlags {
  CK_USER_TYPE user;
  CK_FLAGS initialised, count_low, final_try, locked;
};

constexpr auto kPinFlags = std::to_array<PinFlags>({
    {CKU_SO, CKF_TOKEN_INITIALIZED, CKF_SO_PIN_COUNT_LOW, CKF_SO_PIN_FINAL_TRY, CKF_SO_PIN_LOCKED},
    {CKU_USER, CKF_USER_PIN_INITIALIZED, CKF_USER_PIN_COUNT_LOW, CKF_USER_PIN_FINAL_TRY,
     CKF_USER_PIN_LOCKED},
});

Status read_pin(Database& database, CK_USER_TYPE user, PinRecord& record) {
  record = {};
  return database.run("SELECT wrapped_key, failures FROM pins WHERE user = ?",
                      {static_cast<std::int64_t>(user)}, [&](const Database::Row& row) {
                        const ByteView wrapped = row.bytes(0);
                        record = {{wrapped.begin(), wrapped.end()}, row.number(1)};
                        return CKR_OK;
                      });
}

Status write_pin(Database& database, CK_USER_TYPE user, const PinRecord& record) {
  return database.run(
      "REPLACE INTO pins VALUES (?, ?, ?)",
      {static_cast<std::int64_t>(user), ByteView(record.wrapped_key), record.failures});
}

// Reads the record again: other processes may have tried or changed the PIN during the slow check.
Status count_attempt(Database& database, CK_USER_TYPE user, const PinRecord& tried, bool correct) {
  PinRecord now;
  P11EMU_TRY(read_pin(database, user, now));
  P11EMU_TRY(require(!now.locked(), CKR_PIN_LOCKED));
  if (now.wrapped_key != tried.wrapped_key) {
    return CKR_OK;
  }
  now.failures = correct ? 0 : now.failures + 1;
  return write_pin(database, user, now);
}

}  // namespace

Status check_new_pin(ByteView pin) {
  return require(pin.size() >= kMinPinSize && pin.size() <= kMaxPinSize, CKR_PIN_LEN_RANGE);
}

Result<Store::Work> prepare_blank_token(ByteView label, ByteView so_pin) {
  P11EMU_TRY(check_new_pin(so_pin));
  const MasterKey key = P11EMU_TRY(MasterKey::generate());
  PinRecord record{P11EMU_TRY(key.wrap(so_pin))};
  return Store::Work([label, record = std::move(record)](Database& database) -> Status {
    P11EMU_TRY(database.run_script("DELETE FROM objects; DELETE FROM pins; DELETE FROM token"));
    P11EMU_TRY(database.run("INSERT INTO token VALUES (random(), ?)", {label}));
    return write_pin(database, CKU_SO, record);
  });
}

Status describe_token(Store& store, CK_TOKEN_INFO& info) {
  return store.transact(Access::kRead, [&](Database& database) -> Status {
    for (const PinFlags& flags : kPinFlags) {
      PinRecord record;
      P11EMU_TRY(read_pin(database, flags.user, record));
      info.flags |= (record.exists() ? flags.initialised : 0) |
                    (record.failures > 0 ? flags.count_low : 0) |
                    (record.failures == kMaxFailures - 1 ? flags.final_try : 0) |
                    (record.locked() ? flags.locked : 0);
    }
    return database.run("SELECT label FROM token", {}, [&](const Database::Row& row) -> Status {
      P11EMU_TRY(require(row.bytes(0).size() == sizeof info.label, CKR_DEVICE_ERROR));
      std::ranges::copy(row.bytes(0), info.label);
      return CKR_OK;
    });
  });
}

Result<MasterKey> verify_pin(Store& store, CK_USER_TYPE user, ByteView pin) {
  PinRecord record;
  const Store::Work read = [&](Database& database) -> Status {
    P11EMU_TRY(read_pin(database, user, record));
    P11EMU_TRY(require(record.exists(), CKR_USER_PIN_NOT_INITIALIZED));
    return require(!record.locked(), CKR_PIN_LOCKED);
  };
  P11EMU_TRY(store.transact(Access::kRead, read));

  Result<MasterKey> key = check_new_pin(pin).ok() ? MasterKey::unwrap(record.wrapped_key, pin)
                                                  : Status(CKR_PIN_INCORRECT);
  if (key.status() == CKR_PIN_INCORRECT || (key.ok() && record.failures > 0)) {
    const Status counted = store.transact(Access::kWrite, [&](Database& database) {
      return count_attempt(database, user, record, key.ok());
    });
    // A damaged token or a full disk must not keep the right PIN from rescuing the keys.
    const bool unwritable = counted == CKR_DEVICE_ERROR || counted == CKR_DEVICE_MEMORY;
    P11EMU_TRY(key.ok() && unwritable ? Status() : counted);
  } else if (key.ok()) {
    // Guesses made side by side must not outrun the lock.
    P11EMU_TRY(store.transact(Access::kRead, read));
  }
  return key;
}

Status store_pin(Store& store, CK_USER_TYPE user, const MasterKey& key, ByteView pin) {
  P11EMU_TRY(check_new_pin(pin));
  const PinRecord record{P11EMU_TRY(key.wrap(pin))};
  P11EMU_TRY(store.transact(Access::kWrite,
                            [&](Database& database) { return write_pin(database, user, record); }));
  // The key as the old PIN wrapped it must not linger in the files.
  store.scrub();
  return CKR_OK;
}

}  // namespace p11emu::token
