// The ways in which C++ and OpenMP wait.
#include <omp.h>

#include <atomic>
#include <condition_variable>
#include <future>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "scenes.h"

namespace store
{
std::mutex guard;
std::shared_mutex catalogue;
} // namespace store

static std::mutex event_mutex;
static std::condition_variable event;
static bool happened;
static std::atomic<int> state{2};
static std::latch latch{2};
static std::promise<void> promise;
static omp_lock_t omp_lock;

static void initialise_static()
{
    [[maybe_unused]] static int value = (hold(), 1);
}

static void nap()
{
    prctl(PR_SET_NAME, "partner");
    usleep(HOLD_MS * 1000);
}

// clang-format off
static const scene scenes[] = {
    {"mutex", [] { std::lock_guard held(store::guard); }, [] { std::lock_guard held(store::guard); hold(); }},
    {"shared_mutex", [] { std::shared_lock held(store::catalogue); },
     [] { std::lock_guard held(store::catalogue); hold(); }},
    {"static", initialise_static, initialise_static},
    {"omp_lock", [] { omp_set_lock(&omp_lock); }, [] { omp_set_lock(&omp_lock); hold(); omp_unset_lock(&omp_lock); }},
    {"condition", [] { std::unique_lock held(event_mutex); event.wait(held, [] { return happened; }); },
     [] { hold(); { std::lock_guard held(event_mutex); happened = true; } event.notify_one(); }},
    {"atomic", [] { state.wait(2); }, [] { hold(); state = 0; state.notify_one(); }},
    {"latch", [] { latch.wait(); }, [] { hold(); latch.count_down(2); }},
    {"future", [] { promise.get_future().wait(); }, [] { hold(); promise.set_value(); }},
    {"join", [] { std::thread(nap).join(); }},
    {"omp_barrier", [] {
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num())
            nap();
    }},
};
// clang-format on

int main()
{
    omp_init_lock(&omp_lock);
    play(scenes, std::size(scenes));
}
