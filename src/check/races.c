#include "check/races.h"

#include "agent/contexts.h"
#include "agent/tracks.h"
#include "check/layer.h"
#include "check/table.h"
#include "check/transfers.h"

enum {
    REMEMBERED = 1 << 16
};

static struct shadow {
    uint64_t address;
    bool was_asked_for; // a failure is not tried again at each launch
    bool is_in_graph;
} shadows[CAPACITY_contexts];
static pthread_mutex_t allocating = PTHREAD_MUTEX_INITIALIZER;

static struct numbered {
    uint64_t id;
    uint32_t serial;
    bool is_disowned;
} recent[REMEMBERED];

static uint64_t allocate_shadow(uint32_t context) {
    RELAXED;
    uint64_t address;
    if (!ASK(cuMemAlloc_v2, &address, sizeof(struct race_shadow)))
        return 0;
    if (transfer_fill(context, address, 0, sizeof(struct race_shadow)))
        return address;
    (void)ASK(cuMemFree_v2, address);
    return 0;
}

static uint64_t shadow_of(uint32_t context) {
    pthread_mutex_lock(&allocating);
    if (context && !shadows[context].was_asked_for)
        shadows[context] = (struct shadow){allocate_shadow(context), true, shadows[context].is_in_graph};
    uint64_t address = shadows[context].address;
    pthread_mutex_unlock(&allocating);
    return address;
}

void races_keep_shadow(uint32_t context) {
    pthread_mutex_lock(&allocating);
    shadows[context].is_in_graph = true;
    pthread_mutex_unlock(&allocating);
}

static uint64_t spare_shadow(uint32_t context, bool takes_it) {
    pthread_mutex_lock(&allocating);
    uint64_t address = shadows[context].is_in_graph ? 0 : shadows[context].address;
    if (address && takes_it)
        shadows[context] = (struct shadow){0};
    pthread_mutex_unlock(&allocating);
    return address;
}

static void free_shadow(uint32_t context) {
    uint64_t address = spare_shadow(context, true);
    if (address)
        (void)ASK(cuMemFree_v2, address);
}

bool races_give_back(void) {
    uint32_t context = recording->check->wants_races ? context_current() : 0;
    return spare_shadow(context, false) && table_when_idle(context, free_shadow);
}

void races_supply(const struct ptx_kernel *kernel, struct check_launch *launch, uint32_t context) {
    static uint64_t serial;
    uint64_t shadow = launch->reports ? shadow_of(context) : 0;
    LOCKED;
    if (!shadow || serial == UINT32_MAX) {
        races_withhold(kernel, launch);
        note_loss(LOST_SHADOW);
        return;
    }
    recording->check->has_checked_races = true;
    *race_launch_in(kernel, launch) = (struct race_launch){shadow, ++serial};
    recent[serial % REMEMBERED] = (struct numbered){launch->id, serial};
}

void races_disown(uint64_t serial) {
    LOCKED;
    recent[serial % REMEMBERED] = (struct numbered){0, serial, true};
}

bool races_launch_id(uint32_t serial, uint64_t *id) {
    const struct numbered *numbered = &recent[serial % REMEMBERED];
    *id = numbered->serial == serial ? numbered->id : 0;
    return numbered->serial != serial || !numbered->is_disowned;
}

void races_end_context(uint32_t context) {
    shadows[context] = (struct shadow){0};
}
