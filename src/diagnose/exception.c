#include "diagnose/exception.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/hardware.h"
#include "diagnose/inquiry.h"
#include "diagnose/progress.h"
#include "findings/cuda_errors.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_FRAMES = 8,
    EXCEPTION_HARDWARE_STACK = 9,
    EXCEPTION_TENSOR_MEMORY_LEAK = 21
};

// The errors are those that an H100 returns with no dump.
static const struct kind {
    int error;
    enum finding_class class;
    const char *deed;
} kinds[] = {
    [FAULT_NONE] = {719, CLASS_LAUNCH_FAILURE, "failed"},
    [FAULT_ILLEGAL_ADDRESS] = {700, CLASS_ILLEGAL_ADDRESS, "an illegal address"},
    [FAULT_OUT_OF_RANGE] = {700, CLASS_ILLEGAL_ADDRESS, "an address that is out of range"},
    [FAULT_MISALIGNED] = {716, CLASS_MISALIGNED_ADDRESS, "a misaligned address"},
    [FAULT_INVALID_SPACE] = {717, CLASS_ILLEGAL_ADDRESS, "an address in the wrong kind of memory"},
    [FAULT_INVALID_PC] = {718, CLASS_ILLEGAL_INSTRUCTION, "jumped to an address that holds no code"},
    [FAULT_ILLEGAL_INSTRUCTION] = {715, CLASS_ILLEGAL_INSTRUCTION, "executed an illegal instruction"},
    [FAULT_STACK_OVERFLOW] = {700, CLASS_ILLEGAL_ADDRESS, "overflowed its stack"},
    [FAULT_ASSERT] = {710, CLASS_DEVICE_ASSERT, "failed an assertion"},
    [FAULT_TRAP] = {719, CLASS_LAUNCH_FAILURE, "executed a trap"},
    [FAULT_OTHER] = {719, CLASS_LAUNCH_FAILURE, "raised an exception"},
};

int fault_error(const struct gpu_fault *fault) {
    // A stack overflow is most often an access out of range; the hardware's own check has an error of its
    // own.
    bool is_hardware_stack =
        fault->kind == FAULT_STACK_OVERFLOW && fault->exception == EXCEPTION_HARDWARE_STACK;
    if (fault->exception == EXCEPTION_TENSOR_MEMORY_LEAK)
        return 721;
    return is_hardware_stack ? 714 : kinds[fault->kind].error;
}

static char *deed(const struct inquiry *inquiry) {
    static const char *const verbs[][2] = {
        [ACCESS_UNKNOWN] = {"reached", "used"},
        [ACCESS_READ] = {"read", "read from"},
        [ACCESS_WRITE] = {"wrote", "wrote to"},
        [ACCESS_ATOMIC] = {"did an atomic update", "did an atomic update of"}};
    const struct gpu_fault *fault = inquiry->fault;
    const char *const *verb = verbs[fault->access];
    const char *cause = inquiry->cause ? inquiry->cause : "",
               *object = fault->space == SPACE_SHARED ? "shared memory" : "buffer";
    if (strcmp(cause, "past-end") == 0)
        return xasprintf("%s past the end of its %s", verb[0], object);
    if (strcmp(cause, "before-start") == 0)
        return xasprintf("%s before the start of its %s", verb[0], object);
    if (strcmp(cause, "freed") == 0)
        return xasprintf("%s a buffer that was freed", verb[1]);
    if (*cause)
        return xasprintf("%s through a %s pointer", verb[0], strcmp(cause, "null") == 0 ? "null" : "host");
    if (fault->kind >= FAULT_ILLEGAL_ADDRESS && fault->kind <= FAULT_INVALID_SPACE)
        return xasprintf("%s %s", verb[1], kinds[fault->kind].deed);
    return xstrdup(kinds[fault->kind].deed);
}

static json_t *add_finding(const struct inquiry *inquiry, struct findings *findings) {
    uint32_t number = PROCESS(inquiry->capture)->fatal_error;
    const struct cuda_error *error = cuda_error_by_number(number ? (int)number : fault_error(inquiry->fault));
    AUTO_FREE char *name = name_bare(inquiry->kernel);
    json_t *finding;
    if (inquiry->has_dump) {
        AUTO_FREE char *what = deed(inquiry);
        finding = findings_add(findings, kinds[inquiry->fault->kind].class, SEVERITY_ERROR, "%s%s %s",
                               *name ? "kernel " : "a kernel", name, what);
    } else {
        finding = findings_add(findings, error ? error->class : CLASS_LAUNCH_FAILURE, SEVERITY_ERROR,
                               "%s%s%s: %s", *name ? "the GPU failed while only kernel " : "the GPU failed",
                               name, *name ? " was unfinished" : "", error ? error->text : "unknown error");
    }
    if (inquiry->cause)
        fact_text(finding, "cause", "%s", inquiry->cause);
    if (error)
        fact_text(finding, "error", "%s", cuda_error_name(error));
    kernel_facts(finding, inquiry->kernel);
    return finding;
}

static struct place frame_place(const struct frame *frame) {
    return (struct place){frame->file ? frame->file : "", frame->function ? frame->function : "", "",
                          frame->file ? frame->line : 0};
}

struct place frames_place(const struct frames *frames) {
    struct place chosen = {"", "", ""};
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count; frame++)
        if (frame_place(frame).line && (!chosen.line || is_foreign_source(chosen.file)))
            chosen = frame_place(frame);
    return chosen;
}

// The line, then the whole chain if there is one.
static void explain_source(struct inquiry *inquiry) {
    const struct frames *frames = &inquiry->fault->frames;
    struct place chosen = frames_place(frames);
    size_t with_lines = 0;
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count; frame++)
        with_lines += frame_place(frame).line != 0;
    if (chosen.line) {
        place_facts(inquiry->finding, chosen);
        place_quote(inquiry->capture, inquiry->finding, chosen);
    }
    explain_access(inquiry);
    if (with_lines < 2)
        return;
    json_t *stack = json_array();
    json_object_set_new(inquiry->finding, "stack", stack);
    finding_explain(inquiry->finding, "The calls that led there, innermost first:");
    for (size_t i = 0; i < frames->count && i < MOST_FRAMES; i++) {
        struct place place = frame_place(&frames->items[i]);
        AUTO_FREE char *function = name_bare(place.function);
        json_t *facts = json_object();
        json_array_append_new(stack, facts);
        place_facts(facts, place);
        if (*function)
            fact_text(facts, "function", "%s", function);
        finding_item(inquiry->finding, "%s%s", *function ? function : "(inlined)",
                     place.line ? place_phrase(place).text : "");
    }
    if (frames->count > MOST_FRAMES)
        finding_item(inquiry->finding, "and %zu more", frames->count - MOST_FRAMES);
}

// Without a line, the full name and the library are what there is to go by.
static void explain_code(struct inquiry *inquiry) {
    const struct kernel_record *kernel = inquiry->suspect_count ? inquiry->suspects[0]->kernel : NULL;
    const char *library = kernel ? capture_text(inquiry->capture, kernel->library) : "";
    for (size_t i = 1; i < inquiry->suspect_count; i++)
        library = kernel && inquiry->suspects[i]->kernel->library == kernel->library ? library : "";
    if (*library)
        fact_text(inquiry->finding, "library", "%s", base_name(library));
    if (json_object_get(inquiry->finding, "line"))
        return;
    AUTO_FREE char *signature = name_demangled(inquiry->kernel);
    const char *origin = *library ? base_name(library)
                         : kernel && kernel->flags & KERNEL_MADE_AT_RUN_TIME
                             ? "code made or unpacked at run time"
                             : "";
    finding_explain(inquiry->finding, "The kernel is %.300s%s%s%s.%s", signature,
                    strlen(signature) > 300 ? "..." : "", *origin ? ", from " : "", origin,
                    inquiry->has_dump && !inquiry->fault->has_line_table ? " It has no line table." : "");
}

const char *why_no_dump(const struct capture *capture) {
    static const char *const reasons[] = {
        [DUMP_UNSUPPORTED] = "this driver cannot be asked for one, which takes driver 555 or newer",
        [DUMP_ENABLED] = "the driver wrote none that shows the fault",
        [DUMP_DECLINED] = "--no-dump was given",
        [DUMP_USERS_OWN] = "the program or its environment has dump settings of its own",
        [DUMP_UNDER_MPS] = "under MPS a dump would stop the other clients too",
        [DUMP_UNDER_DEBUGGER] = "a debugger or compute-sanitizer is attached",
        [DUMP_FILE_LIMIT] = "the limit on file size (ulimit -f) leaves no room for one"};
    if (!capture->damage && dump_was_forestalled(capture))
        return "the driver wrote none, and logged a timeout in switching between processes (Xid 109)";
    uint32_t state = PROCESS(capture)->dump_state;
    return capture->damage ? "the capture is damaged" : reasons[state < COUNT_OF(reasons) ? state : 0];
}

char *describe_notice(struct capture *capture) {
    const struct process_record *process = PROCESS(capture);
    AUTO_FREE char *api = site_api(capture, process->noticed_at, process->noticed_by);
    if (!*api)
        return NULL;
    bool may_be_guilty = strstr(api, "Launch");
    return xasprintf("Your program noticed it in %s%s.%s", api,
                     place_phrase(site_place(capture, process->noticed_at, "")).text,
                     may_be_guilty || !capture->dump.count ? "" : " That call is innocent.");
}

void explain_notice(struct inquiry *inquiry) {
    const struct process_record *process = PROCESS(inquiry->capture);
    AUTO_FREE char *sentence = describe_notice(inquiry->capture);
    if (!sentence)
        return;
    json_t *facts = fact_object(inquiry->finding, "noticed");
    AUTO_FREE char *api = site_api(inquiry->capture, process->noticed_at, process->noticed_by);
    fact_text(facts, "api", "%s", api);
    place_facts(facts, site_place(inquiry->capture, process->noticed_at, ""));
    finding_explain(inquiry->finding, "%s", sentence);
}

static void name_gpu(const struct inquiry *inquiry) {
    uint32_t context = inquiry->suspect_count ? inquiry->suspects[0]->call->context : 0;
    const uint8_t *uuid = ROW(inquiry->capture, contexts, context)->uuid;
    for (size_t i = 0; i < inquiry->suspect_count; i++)
        if (memcmp(ROW(inquiry->capture, contexts, inquiry->suspects[i]->call->context)->uuid, uuid, 16) != 0)
            return;
    if (context)
        fact_text(inquiry->finding, "gpu", "%s", gpu_uuid(uuid).text);
}

void diagnose_exception(struct capture *capture, const struct gpu_fault *fault, struct findings *findings) {
    static const struct gpu_fault no_fault;
    struct inquiry inquiry = {capture, fault ? fault : &no_fault, fault};
    history_init(&inquiry.history, capture);
    objects_init(&inquiry.objects, capture);
    find_suspects(&inquiry);
    judge_access(&inquiry);
    inquiry.finding = add_finding(&inquiry, findings);
    name_gpu(&inquiry);
    explain_source(&inquiry);
    if (!fault)
        finding_explain(inquiry.finding, "There is no core dump to give the instruction: %s.",
                        why_no_dump(capture));
    if (*inquiry.kernel) {
        explain_code(&inquiry);
        explain_pointer(&inquiry);
        explain_launch(&inquiry);
        if (inquiry.suspect_count)
            list_arguments(&inquiry, inquiry.suspects[inquiry.suspect_count - 1], false, inquiry.finding);
    } else {
        list_suspects(&inquiry);
    }
    explain_notice(&inquiry);
    advise(&inquiry);
    free(inquiry.suspects);
    objects_deinit(&inquiry.objects);
    history_deinit(&inquiry.history);
}
