// Calls on objects, and searches against the number of objects.
#include <algorithm>
#include <memory>

#include "clients/calibrate/timing/calls.h"

namespace p11emu::clients {
namespace {

// Few enough for any device, and the guard has its own limit.
constexpr std::size_t kSessionObjectsToSearch = 48;
constexpr std::size_t kTokenObjectsToSearch = 16;
constexpr std::size_t kFewestObjectsForSlope = 2;
constexpr std::size_t kMostObjectsCounted = 100'000;

// An object that has been created and destroyed again, and how to get its like.
struct Specimen {
  DeviceKey first;
  KeyRecipe recipe;
};

// A key, as most objects are; or else data.
Specimen create_specimen(Workshop& shop, KeyPlace place) {
  Keys& keys = shop.bench.keys();
  Specimen made;
  try {
    std::tie(made.first, made.recipe) =
        keys.make({CKK_AES, 256, KeyUse::kEncrypting, CKM_AES_CBC, place}, Making::kImporting);
  } catch (const ModuleError&) {
    made.recipe.secret = {{CKA_CLASS, bytes_of<CK_OBJECT_CLASS>(CKO_DATA)},
                          {CKA_TOKEN, bytes_of<CK_BBOOL>(place == KeyPlace::kToken ? 1 : 0)},
                          {CKA_PRIVATE, {CK_FALSE}},
                          {CKA_VALUE, HostKeys::secret(256)}};
    made.first = keys.maker().make(keys.session(), made.recipe);
  }
  keys.maker().destroy(keys.session(), made.first);
  return made;
}

// Its laps are creating, reading an attribute and destroying.
Rota::Task life_of(Workshop& shop, const Specimen& specimen) {
  const auto object = std::make_shared<DeviceKey>();
  const Session& session = shop.bench.session();
  const Rota::Task read = shop.rota.timed(
      {[&session, object] { static_cast<void>(session.number(object->handle, CKA_CLASS)); }});
  return [=, &session, maker = shop.bench.keys().maker().to_repeat(specimen.first)] {
    *object = maker.make(session, specimen.recipe);
    return Laps{object->took, read().front(), maker.destroy(session, *object)};
  };
}

// Returns whether the object is on the token, if it could be made.
std::optional<bool> enter_life(Workshop& shop, KeyPlace place) {
  std::optional<bool> is_on_token;
  const std::string subject =
      place == KeyPlace::kToken ? "C_CreateObject on the token" : "C_CreateObject";
  shop.attempt(subject, [&] {
    // Making the specimen and a first turn.
    if (!shop.allows_new_calls(5)) {
      return false;
    }
    const Specimen specimen = create_specimen(shop, place);
    const bool stores = specimen.first.is_on_token;
    const Rota::Id id = shop.rota.add(subject, life_of(shop, specimen),
                                      stores ? Rota::kFewTurns : Rota::kTurnsForRoughTail);
    using enum Function;
    shop.entered_calls.push_back(
        {{C_CreateObject, C_GetAttributeValue, C_DestroyObject}, id, stores});
    is_on_token = stores;
    return true;
  });
  return is_on_token;
}

// As applications look for a key: by its class and label. It finds nothing.
class Search {
 public:
  explicit Search(Workshop& shop) : shop_(shop) {}

  // Empty if that fails, or the budget ends.
  std::optional<Duration> time(const Budget& budget, bool keeps_calls) {
    const Session& session = shop_.bench.session();
    const CK_SESSION_HANDLE handle = session.handle();
    const Attributes wanted = {{CKA_CLASS, bytes_of<CK_OBJECT_CLASS>(CKO_SECRET_KEY)},
                               {CKA_LABEL, {'p', '1', '1', 'e', 'm', 'u'}}};
    auto match = as_template(wanted);
    CK_OBJECT_HANDLE object = CK_INVALID_HANDLE;
    CK_ULONG count = 0;
    Rota rota = shop_.new_rota();
    std::vector<EnteredCalls> entered;
    enter_calls(shop_, rota, entered,
                {P11EMU_NAMED_CALL(C_FindObjectsInit, handle, match.data(), match.size()),
                 P11EMU_NAMED_CALL(C_FindObjects, handle, &object, 1, &count),
                 P11EMU_NAMED_CALL(C_FindObjectsFinal, handle)},
                Rota::kTurnsForRoughTail);
    if (entered.empty()) {
      return std::nullopt;
    }
    rota.run(budget);
    if (keeps_calls) {
      keep_calls(shop_, rota, entered);
    }
    const Rota::Id id = entered.front().id;
    return rota.median(id, 0) + rota.median(id, 1) + rota.median(id, 2);
  }

  // Adds objects for a while, times searches, and destroys the objects again.
  void time_with_more(KeyPlace place, Duration without, const Budget& budget) {
    const bool stores = place == KeyPlace::kToken;
    std::vector<DeviceKey> made;
    const Session& session = shop_.bench.session();
    const KeyMaker& maker = shop_.bench.keys().maker();
    const char* subject =
        stores ? "searches among more token objects" : "searches among more objects";
    shop_.attempt(subject, [&] {
      if (!shop_.allows_new_calls(2)) {
        return false;
      }
      // Destroying them takes as long again.
      const Budget to_fill = budget.first_of(3);
      const Specimen specimen = create_specimen(shop_, place);
      const bool is_on_token = specimen.first.is_on_token;
      while (made.size() < (is_on_token ? kTokenObjectsToSearch : kSessionObjectsToSearch) &&
             to_fill.allows(specimen.first.took)) {
        made.push_back(maker.make(session, specimen.recipe));
      }
      if (made.size() < kFewestObjectsForSlope) {
        return false;
      }
      if (const auto with = time(budget.first_of(2), /*keeps_calls=*/false)) {
        SearchTiming& timing = shop_.found.timings.search;
        (is_on_token ? timing.per_token_object : timing.per_session_object) =
            std::max(Duration(), *with - without) / static_cast<double>(made.size());
      }
      return true;
    });
    for (const DeviceKey& object : made) {
      // Closing the session, or the guard, removes what this cannot.
      refusal_of([&] { maker.destroy(session, object); });
    }
  }

 private:
  Workshop& shop_;
};

}  // namespace

void enter_object_calls(Workshop& shop) {
  if (enter_life(shop, KeyPlace::kAny) != true && shop.bench.keys().may_store()) {
    enter_life(shop, KeyPlace::kToken);
  }
}

void time_search(Workshop& shop, const Budget& budget) {
  Search search(shop);
  const auto without = search.time(budget.first_of(5), /*keeps_calls=*/true);
  SearchTiming& timing = shop.found.timings.search;
  const auto count = [&] {
    if (!shop.budget.allows(*without)) {
      return false;
    }
    timing.objects = shop.bench.session().find({}, kMostObjectsCounted).size();
    return true;
  };
  if (!without || !shop.attempt("the number of objects", count)) {
    return;
  }
  const bool may_store = shop.bench.keys().may_store();
  if (shop.found.timings.management.contains(Function::C_CreateObject)) {
    search.time_with_more(KeyPlace::kAny, *without, budget.first_of(may_store ? 3 : 1));
    if (may_store && !timing.per_token_object) {
      search.time_with_more(KeyPlace::kToken, *without, budget);
    }
  }
}

}  // namespace p11emu::clients
