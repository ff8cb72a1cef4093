#include "doctor/doctor.h"
#include "base/memory.h"
#include "cli/command.h"
#include "doctor/program.h"
#include "machine/snapshot.h"

static const char usage[] =
    "Usage: cuwhy doctor [OPTION...] [PROGRAM]\n\n"
    "Checks this machine, and whether a program or library will run on it. The program is not executed.\n\n"
    "  --gpu sm_86          judge the program for this GPU, not for this machine\n"
    "  --cuda 12.4          judge it for a driver of this CUDA version, as nvidia-smi shows it\n"
    "  --save FILE          save what is known of the machine and the program\n"
    "  --against FILE       say what differs from a snapshot saved where the program works\n"
    "  --machine FILE       judge the machine of a saved snapshot, not this one\n"
    "  --timeout 60s        how long to wait for the driver\n" COMMON_USAGE;

struct request {
    int sm, cuda;
    const char *program, *save, *against, *machine;
    double timeout;
    struct outputs outputs;
};

static bool take_option(struct request *request, int option, struct error *error) {
    switch (option) {
    case 'g':
        return gpu_parse(optarg, &request->sm) ||
               fail(error,
                    "--gpu takes a compute capability, such as sm_86 or 8.6, not \"%s\". "
                    "`nvidia-smi --query-gpu=compute_cap --format=csv` shows it",
                    optarg);
    case 'c':
        return cuda_version_parse(optarg, &request->cuda) ||
               fail(error, "--cuda takes the CUDA version that nvidia-smi shows, such as 12.4, not \"%s\"",
                    optarg);
    case 't':
        return parse_duration(optarg, &request->timeout) ||
               fail(error, "--timeout takes a time, such as 60s, not \"%s\"", optarg);
    case 's':
        request->save = optarg;
        return true;
    case 'a':
        request->against = optarg;
        return true;
    case 'm':
        request->machine = optarg;
        return true;
    default:
        return outputs_take_option(&request->outputs, option) ||
               fail(error, "`cuwhy doctor --help` lists the options");
    }
}

static bool is_imagined(const struct request *request) {
    return request->sm || request->cuda;
}

// Another GPU means another machine, whose driver is not this one's. Another driver may be for these GPUs.
static struct platform platform_for(const struct request *request, const json_t *snapshot) {
    struct platform platform = request->sm ? (struct platform){{request->sm}, 1} : platform_of(snapshot);
    if (request->cuda)
        platform.cuda = request->cuda;
    platform.is_own_loader = !is_imagined(request) && !(request->machine && request->program);
    return platform;
}

// Errors before warnings, each in the order in which a program would meet them.
static void put_errors_first(json_t *list) {
    for (size_t i = 0, errors = 0; i < json_array_size(list); i++)
        if (text_is(json_array_get(list, i), "severity", "error")) {
            json_array_insert(list, errors++, json_array_get(list, i));
            json_array_remove(list, i + 1);
        }
}

static void conclude(const struct request *request, const json_t *program, const struct platform *platform,
                     struct findings *findings) {
    bool has_cuda = program_shows_cuda(program);
    if (has_cuda && !platform->sm_count)
        findings_note(findings,
                      "not checked: whether the code suits a GPU, since none is known. --gpu names one.");
    if (has_cuda && !platform->cuda)
        findings_note(
            findings,
            "not checked: whether the driver is new enough, since none is known. --cuda names one.");
    if (findings_error_count(findings) || (is_imagined(request) && program && !has_cuda))
        return;
    AUTO_FREE char *subject = NULL;
    if (!is_imagined(request))
        list_add(&subject, request->machine ? "the saved machine" : "this machine");
    if (request->sm)
        list_add(&subject, "sm_%d", request->sm);
    if (request->cuda)
        list_add(&subject, "a driver for CUDA %s", cuda_version_name(request->cuda).text);
    size_t warnings = json_array_size(findings->list);
    AUTO_FREE char *but =
        warnings ? xasprintf(", but see the warning%s above", plural(warnings)) : xstrdup("");
    findings_note(findings, "found no error%s%s for %s%s. No kernel was run.", has_cuda ? " in " : "",
                  has_cuda ? text_at(program, "name") : "", subject, but);
}

static void judge(const struct request *request, json_t *snapshot, json_t *program, const json_t *other,
                  struct findings *findings) {
    struct platform platform = platform_for(request, snapshot);
    if (!is_imagined(request)) {
        json_t *machine = json_copy(snapshot);
        json_object_del(machine, "program");
        json_object_set_new(findings->coverage, "machine", machine);
        summarise_machine(snapshot, findings);
        judge_driver(snapshot, findings);
        judge_gpus(snapshot, findings);
        judge_host(snapshot, findings);
    }
    if (program) {
        json_object_set(findings->coverage, "program", program);
        summarise_program(program, findings);
        judge_loading(program, &platform, findings);
        judge_runtime(program, &platform, findings);
        judge_code(program, &platform, findings);
    }
    if (is_imagined(request))
        judge_pairing(&platform, findings);
    if (other)
        compare_snapshots(snapshot, other, findings);
    put_errors_first(findings->list);
    conclude(request, program, &platform, findings);
}

// The exit status, or -1 after an error.
static int examine(const struct request *request, struct error *error) {
    json_auto_t *other = NULL;
    json_auto_t *snapshot = NULL;
    json_auto_t *program = NULL;
    if ((request->against && !(other = snapshot_load(request->against, error))) ||
        (request->machine && !(snapshot = snapshot_load(request->machine, error))) ||
        (request->program && !(program = program_describe(request->program, error))))
        return -1;
    if (!snapshot && (!request->sm || request->save || other))
        snapshot = snapshot_take(request->timeout);
    if (program)
        json_object_set(snapshot, "program", program);
    else
        program = json_incref(json_object_get(snapshot, "program"));
    if (is_imagined(request) && !program && !(request->sm && request->cuda))
        return fail(error, "--gpu and --cuda say what to judge a program for: name the program too") - 1;
    AUTO_FREE char *saved = request->save ? expand_name(request->save, getpid()) : NULL;
    if (saved && !snapshot_save(snapshot, saved, error))
        return -1;

    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings);
    judge(request, snapshot, program, other, &findings);
    struct outputs outputs = request->outputs;
    outputs.is_output_taken = saved && strcmp(saved, "-") == 0;
    if (!outputs_report(&outputs, &findings))
        return 2;
    if (findings_error_count(&findings))
        return 1;
    bool judged_nothing = is_imagined(request)
                              ? program && !program_shows_cuda(program)
                              : json_object_get(json_object_get(snapshot, "driver"), "not_asked") != NULL;
    return judged_nothing ? 2 : 0;
}

int command_doctor(int argc, char **argv) {
    static const struct option options[] = {{"gpu", required_argument, NULL, 'g'},
                                            {"cuda", required_argument, NULL, 'c'},
                                            {"save", required_argument, NULL, 's'},
                                            {"against", required_argument, NULL, 'a'},
                                            {"machine", required_argument, NULL, 'm'},
                                            {"timeout", required_argument, NULL, 't'},
                                            COMMON_OPTIONS};
    struct request request = {.timeout = 60};
    struct error error;
    bool is_valid = true;
    for (int option; is_valid && (option = next_option(argc, argv, ":h", options)) != -1;) {
        if (option == 'h') {
            fputs(usage, stdout);
            return 0;
        }
        is_valid = take_option(&request, option, &error);
    }
    if (is_valid && argc - optind > 1)
        is_valid = fail(&error, "doctor takes one program, without its arguments");
    request.program = argv[optind];
    int status = is_valid ? examine(&request, &error) : -1;
    if (status < 0)
        complain("%s", error.message);
    return status < 0 ? 2 : status;
}
