#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "provider/interface/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace p11emu::token {

// One SQLite connection, for one thread at a time.
class Database {
 public:
  using Value = std::variant<std::monostate, std::int64_t, ByteView>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    [[nodiscard]] std::int64_t number(int column) const;
    [[nodiscard]] ByteView bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };
  using EachRow = std::function<Status(const Row&)>;

  // The file must exist.
  Status open(const std::filesystem::path& file);

  // Several statements, used once.
  Status run_script(const std::string& sql);
  // One statement, which stays prepared.
  Status run(std::string_view sql, const std::vector<Value>& values = {}, const EachRow& each = {});
  // For a statement that must give one number.
  Result<std::int64_t> number(std::string_view sql, const std::vector<Value>& values = {});
  // Ends the transaction, if there is one.
  void roll_back() noexcept;
  // Moves the log into the database, if it can. What was committed stays so either way.
  void empty_log();

  // Whether the file was deleted or replaced since it was opened.
  [[nodiscard]] bool has_moved() const;
  // Whether SQLite has found the file malformed.
  [[nodiscard]] bool damaged() const { return damaged_; }
  // Keeps even closing the connection from writing to the file.
  void mark_damaged();

 private:
  struct Release {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  Status translate(int code);
  Result<sqlite3_stmt*> prepare(std::string_view sql);

  std::unique_ptr<sqlite3, Release> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Release>, std::less<>> statements_;
  bool damaged_ = false;
};

}  // namespace p11emu::token
