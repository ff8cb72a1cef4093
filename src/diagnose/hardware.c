#include "diagnose/hardware.h"

#include "base/text.h"
#include "findings/xids.h"

static json_t *add(const struct capture *capture, struct findings *findings, enum severity severity,
                   uint32_t index, const char *problem) {
    const struct context_record *context = ROW(capture, contexts, index);
    json_t *finding =
        findings_add(findings, CLASS_HARDWARE, severity, "GPU %u %s", context->ordinal, problem);
    fact_text(finding, "gpu", "%s", gpu_uuid(context->uuid).text);
    finding_advise(finding,
                   "test the card before you debug the program: `CUDA_VISIBLE_DEVICES=%s cuwhy memtest`",
                   gpu_uuid(context->uuid).text);
    return finding;
}

void diagnose_xids(const struct capture *capture, struct findings *findings) {
    for (const struct xid_record *event = capture->xids.rows;
         event < capture->xids.rows + capture->xids.count; event++) {
        const struct xid *xid = xid_by_number((int)event->number);
        if (!xid || xid->blame != XID_HARDWARE)
            continue;
        json_t *finding =
            add(capture, findings, SEVERITY_ERROR, event->context, "had a hardware error during this run");
        fact_number(finding, "xid", event->number);
        if (event->text)
            finding_quote(finding, "kernel log", capture_text(capture, event->text));
        finding_explain(finding,
                        "Xid %u: %s. That points at the card, and any fault below may be its effect.",
                        event->number, xid->meaning);
        return;
    }
}

bool dump_was_forestalled(const struct capture *capture) {
    enum {
        CONTEXT_SWITCH_TIMEOUT = 109
    };
    for (size_t i = 0; i < capture->xids.count; i++)
        if (capture->xids.rows[i].number == CONTEXT_SWITCH_TIMEOUT)
            return PROCESS(capture)->dump_state == DUMP_ENABLED && !capture->dump.count;
    return false;
}

void diagnose_health(const struct capture *capture, struct findings *findings) {
    for (const struct health_record *health = capture->health.rows;
         health < capture->health.rows + capture->health.count; health++) {
        // Many healthy cards slow down under load, so heat alone counts only beside a fault on the GPU.
        if (!health->uncorrected_errors && !health->needs_repair &&
            !(health->is_overheated && PROCESS(capture)->fatal_error))
            continue;
        json_t *finding =
            add(capture, findings, SEVERITY_WARNING, health->context, "shows signs of a hardware problem");
        finding_explain(finding, "They may be older than this run, and need not have caused its failure:");
        if (health->uncorrected_errors)
            finding_item(finding, "%s uncorrected memory error%s since the driver was loaded",
                         grouped(health->uncorrected_errors).text, plural(health->uncorrected_errors));
        if (health->needs_repair)
            finding_item(finding, "bad memory is waiting to be retired or remapped, or could not be");
        if (health->is_overheated)
            finding_item(finding, "it has slowed itself down for heat or power, at %u degrees Celsius",
                         health->temperature);
    }
}
