#pragma once

#include <array>

#include "provider/token/sessions/session.h"

namespace p11emu::token {

// All sessions of the process. Finding one takes no shared lock and writes no shared memory:
// a handle names a cell, and cells are never freed or moved.
class SessionTable {
 public:
  static constexpr std::size_t kCapacity = std::size_t{1} << 16;

  SessionTable() = default;
  SessionTable(const SessionTable&) = delete;
  SessionTable& operator=(const SessionTable&) = delete;
  ~SessionTable();

  Result<CK_SESSION_HANDLE> open(CK_SLOT_ID slot, const std::shared_ptr<OpenToken>& token,
                                 bool read_write);
  // These wait for a call that is running in a session.
  Status close(CK_SESSION_HANDLE handle);
  void close_all(CK_SLOT_ID slot);

  template <class Args>
  Status handle(CK_SESSION_HANDLE handle, const Args& call) {
    Cell* cell = cell_of(handle);
    P11EMU_TRY(require(cell != nullptr, CKR_SESSION_HANDLE_INVALID));
    const std::lock_guard lock(*cell);
    P11EMU_TRY(require(cell->handle.load(std::memory_order_acquire) == handle, CKR_SESSION_CLOSED));
    const Status status = cell->session->handle(call);
    if (cell->holds_retired.load(std::memory_order_relaxed)) [[unlikely]] {
      cell->drop_retired_while_locked();
    }
    return status;
  }

  // Has idle sessions let go of their keys after a logout. A busy one does at its next call.
  void spread_logout();

 private:
  // Its lock costs one atomic instruction. A session is waited for only if it is misused, is
  // closing, or is just dropping a destroyed key.
  struct alignas(64) Cell final : SnapshotHolder {
    bool try_lock() { return !busy.exchange(true, std::memory_order_acquire); }
    void lock() {
      if (!try_lock()) [[unlikely]] {
        wait_for_lock();
      }
    }
    void unlock() { busy.store(false, std::memory_order_release); }
    void wait_for_lock();

    // A session that is busy does so at the end of its call, or else of its next.
    void drop_retired() override;
    void drop_retired_while_locked();

    std::atomic<bool> busy = false;
    std::atomic<bool> holds_retired = false;
    // CK_INVALID_HANDLE unless `session` is open.
    std::atomic<CK_SESSION_HANDLE> handle = CK_INVALID_HANDLE;
    std::atomic<CK_SLOT_ID> slot = 0;
    std::unique_ptr<Session> session;
  };
  static constexpr std::size_t kBlockSize = 256;
  using Block = std::array<Cell, kBlockSize>;

  Cell& cell_at(std::size_t index) { return (*blocks_[index / kBlockSize])[index % kBlockSize]; }
  // Null unless the session is open.
  Cell* cell_of(CK_SESSION_HANDLE handle) {
    const std::size_t index = handle % kCapacity;
    if (handle == CK_INVALID_HANDLE || index >= cell_count_.load(std::memory_order_acquire)) {
      return nullptr;
    }
    Cell& cell = cell_at(index);
    return cell.handle.load(std::memory_order_relaxed) == handle ? &cell : nullptr;
  }
  Result<CK_SESSION_HANDLE> take_handle();
  void recycle(CK_SESSION_HANDLE handle);

  // The blocks for this many cells exist.
  alignas(64) std::atomic<std::size_t> cell_count_ = 0;
  std::array<std::unique_ptr<Block>, kCapacity / kBlockSize> blocks_;

  alignas(64) std::mutex mutex_;
  // The next handle of each vacant cell.
  std::vector<CK_SESSION_HANDLE> vacant_;
};

}  // namespace p11emu::token
