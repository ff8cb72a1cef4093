#include "monitor/summary.h"

#include "base/text.h"
#include "findings/read.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

struct totals {
    uint64_t errors, hazards_warned_of, leaked_bytes, leaked_buffers;
};

// CTest counts a line that starts with a capitalised word as a defect, and takes the line for its kind.
static struct totals list_defects(int out, const char *prefix, const struct findings *findings) {
    struct totals totals = {0};
    size_t index;
    json_t *finding;
    json_array_foreach (findings->list, index, finding) {
        const char *class = text_of(finding, "class");
        if (!fact_is(finding, "severity", "error")) {
            totals.hazards_warned_of +=
                fact_is(finding, "class", "race") || fact_is(finding, "class", "barrier");
            continue;
        }
        totals.errors++;
        dprintf(out, "%s %c%s\n", prefix, toupper((unsigned char)*class), class + 1);
        dprintf(out, "%s     %s", prefix, text_of(finding, "summary"));
        if (number_of(finding, "line"))
            dprintf(out, " (%s:%" PRId64 ")", text_of(finding, "file"), number_of(finding, "line"));
        dprintf(out, "\n");
        if (fact_is(finding, "class", "leak")) {
            totals.leaked_bytes += number_of(finding, "size");
            totals.leaked_buffers += number_of(finding, "count");
        }
    }
    return totals;
}

void summary_write(const struct summary_options *options, const struct findings *findings,
                   struct verdict verdict, int status) {
    int out = options->descriptor;
    const char *prefix = options->prefix;
    struct totals totals = list_defects(out, prefix, findings);
    // A script takes "0 errors" for a pass.
    if (!totals.errors && (verdict.has_errors || !verdict.is_complete || WIFSIGNALED(status))) {
        dprintf(out, "%s Incomplete check\n", prefix);
        totals.errors++;
    }
    uint64_t hazards = totals.errors + totals.hazards_warned_of;
    bool is_wanted = hazards || !options->is_quiet;
    if (is_wanted && options->has_leaks)
        dprintf(out, "%s LEAK SUMMARY: %" PRIu64 " bytes leaked in %" PRIu64 " allocations\n", prefix,
                totals.leaked_bytes, totals.leaked_buffers);
    if (is_wanted && options->is_of_hazards)
        dprintf(out,
                "%s RACECHECK SUMMARY: %" PRIu64 " hazard%s displayed (%" PRIu64 " error%s, %" PRIu64
                " warning%s)\n",
                prefix, hazards, plural(hazards), totals.errors, plural(totals.errors),
                totals.hazards_warned_of, plural(totals.hazards_warned_of));
    else if (is_wanted)
        dprintf(out, "%s ERROR SUMMARY: %" PRIu64 " error%s\n", prefix, totals.errors, plural(totals.errors));
    close(out);
}
