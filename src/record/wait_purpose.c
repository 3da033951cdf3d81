#include "record/wait_purpose.h"

#include "base/text.h"

/* None of these calls the program's own code, so a wait anywhere below one is its own. */
static const struct {
    const char *prefix;
    enum name_clue clue;
} functions[] = {
    /* CPython exports the first three, so even a stripped one has them. */
    {"PyThread_acquire_lock", CLUE_LOCK},
    {"_PyParkingLot_Park", CLUE_PARKING_MUTEX},
    {"PyEvent_Wait", CLUE_CONDITION},
    {"_PyMutex_LockTimed", CLUE_PARKING_MUTEX},
    {"_queue_SimpleQueue_get", CLUE_CONDITION},
    {"faulthandler_thread", CLUE_CONDITION},

    {"_ZN13ObjectMonitor5enter", CLUE_PARKING_MUTEX},
    {"_ZN13ObjectMonitor6EnterI", CLUE_PARKING_MUTEX},
    {"_ZN13ObjectMonitor14enter_internal", CLUE_PARKING_MUTEX},
    {"java.util.concurrent.locks.ReentrantLock.lock", CLUE_PARKING_MUTEX},
    {"java.util.concurrent.locks.ReentrantLock.tryLock", CLUE_PARKING_MUTEX},
    {"java.util.concurrent.locks.ReentrantReadWriteLock$", CLUE_PARKING_RWLOCK},
    {"java.util.concurrent.locks.StampedLock.", CLUE_PARKING_RWLOCK},
    {"java.lang.Thread.join", CLUE_CHILD},
    {"java.lang.Thread.sleep", CLUE_SLEEP},
};

/* Before Python 3.11, a method's name lacks its class. */
static enum name_clue purpose_in_threading(const char *name)
{
    const char *dot = strrchr(name, '.'), *method = dot ? dot + 1 : name;
    if (strcmp(method, "wait") == 0)
        return CLUE_CONDITION;
    return strcmp(method, "join") == 0 || strcmp(method, "_shutdown") == 0 ? CLUE_CHILD : CLUE_NONE;
}

static enum name_clue purpose_of_symbol(const struct profile *profile, const struct profile_symbol *symbol)
{
    const char *name = profile_string(profile, symbol->name);
    if (strcmp(path_base_name(profile_string(profile, symbol->file)), "threading.py") == 0)
        return purpose_in_threading(name);
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        if (string_starts_with(name, functions[i].prefix))
            return functions[i].clue;
    }
    return CLUE_NONE;
}

enum name_clue wait_purpose_join(enum name_clue inner, enum name_clue outer)
{
    /* A lock that is built on one without an address has none either. */
    return !outer || (outer == CLUE_LOCK && inner == CLUE_PARKING_MUTEX) ? inner : outer;
}

enum name_clue wait_purpose_of(const struct profile *profile, const struct profile_location *location)
{
    const char *path = profile_string(profile, profile->binaries.items[location->binary].path);
    enum name_clue clue = string_starts_with(path_base_name(path), "_queue.cpython") ? CLUE_CONDITION : CLUE_NONE;
    for (size_t i = location->symbol_count; i-- > 0;)
        clue = wait_purpose_join(clue, purpose_of_symbol(profile, &profile->symbols.items[location->first_symbol + i]));
    return clue;
}
