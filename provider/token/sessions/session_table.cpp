#include "provider/token/sessions/session_table.h"

#include <chrono>
#include <thread>

namespace p11emu::token {

void SessionTable::Cell::wait_for_lock() {
  do {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  } while (!try_lock());
}

void SessionTable::Cell::drop_retired() {
  holds_retired = true;
  // Again, for a thread that asked while we had the lock.
  while (holds_retired && try_lock()) {
    const std::lock_guard lock(*this, std::adopt_lock);
    drop_retired_while_locked();
  }
}

void SessionTable::Cell::drop_retired_while_locked() {
  if (holds_retired.exchange(false) && session != nullptr) {
    session->drop_retired();
  }
}

// A session that ends tells those that hold its objects, so all end before any cell does.
SessionTable::~SessionTable() {
  for (std::size_t index = 0; index < cell_count_; ++index) {
    const std::lock_guard lock(cell_at(index));
    cell_at(index).session.reset();
  }
}

Result<CK_SESSION_HANDLE> SessionTable::open(CK_SLOT_ID slot,
                                             const std::shared_ptr<OpenToken>& token,
                                             bool read_write) {
  const CK_SESSION_HANDLE handle = P11EMU_TRY(take_handle());
  if (const Status admitted = token->admit_session(read_write); !admitted.ok()) {
    recycle(handle);
    return admitted;
  }
  Cell& cell = cell_at(handle % kCapacity);
  const std::lock_guard lock(cell);
  try {
    cell.session = std::make_unique<Session>(handle, slot, token, read_write, cell);
  } catch (const std::bad_alloc&) {
    token->release_session(handle, read_write);
    recycle(handle);
    throw;
  }
  cell.slot = slot;
  cell.handle = handle;
  return handle;
}

Status SessionTable::close(CK_SESSION_HANDLE handle) {
  Cell* cell = cell_of(handle);
  CK_SESSION_HANDLE expected = handle;
  // Withdrawn before waiting, so that a thread that keeps calling cannot hold this up.
  P11EMU_TRY(
      require(cell != nullptr && cell->handle.compare_exchange_strong(expected, CK_INVALID_HANDLE),
              CKR_SESSION_HANDLE_INVALID));
  {
    const std::lock_guard lock(*cell);
    cell->session.reset();
  }
  recycle(handle);
  return CKR_OK;
}

void SessionTable::close_all(CK_SLOT_ID slot) {
  for (std::size_t index = 0; index < cell_count_; ++index) {
    const Cell& cell = cell_at(index);
    if (const CK_SESSION_HANDLE handle = cell.handle; cell.slot == slot) {
      // It fails only for a session that is closed already.
      std::ignore = close(handle);
    }
  }
}

void SessionTable::spread_logout() {
  for (std::size_t index = 0; index < cell_count_; ++index) {
    Cell& cell = cell_at(index);
    const std::unique_lock lock(cell, std::try_to_lock);
    if (lock.owns_lock() && cell.session != nullptr) {
      cell.session->follow_login();
      cell.drop_retired_while_locked();
    }
  }
}

Result<CK_SESSION_HANDLE> SessionTable::take_handle() {
  const std::lock_guard lock(mutex_);
  if (!vacant_.empty()) {
    const CK_SESSION_HANDLE handle = vacant_.back();
    vacant_.pop_back();
    return handle;
  }
  const std::size_t index = cell_count_;
  P11EMU_TRY(require(index < kCapacity, CKR_SESSION_COUNT));
  if (index % kBlockSize == 0) {
    blocks_[index / kBlockSize] = std::make_unique<Block>();
  }
  cell_count_ = index + 1;
  return kCapacity + index;
}

// The cell's next session gets another handle, so that a stale one stays invalid.
void SessionTable::recycle(CK_SESSION_HANDLE handle) {
  const CK_SESSION_HANDLE next = handle + kCapacity;
  const std::lock_guard lock(mutex_);
  vacant_.push_back(next < kCapacity ? next + kCapacity : next);
}

}  // namespace p11emu::token
