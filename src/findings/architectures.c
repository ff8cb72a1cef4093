#include "findings/architectures.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const struct architecture architectures[] = {
    {20, "Fermi", 3000, 8000, 9010},
    {21, "Fermi", 3020, 8000, 9010},
    {30, "Kepler", 4020, 10020, 11040},
    {32, "Kepler", 6000, 10020, .is_tegra = true},
    {35, "Kepler", 5000, 11080, 11040},
    {37, "Kepler", 6050, 11080, 11040},
    {50, "Maxwell", 6000, 12090, 13000},
    {52, "Maxwell", 6050, 12090, 13000},
    {53, "Maxwell", 7000, 12090, .is_tegra = true},
    {60, "Pascal", 8000, 12090, 13000},
    {61, "Pascal", 8000, 12090, 13000},
    {62, "Pascal", 8000, 12090, .is_tegra = true},
    {70, "Volta", 9000, 12090, 13000},
    {72, "Volta", 9020, 12090, .is_tegra = true},
    {75, "Turing", 10000},
    {80, "Ampere", 11000},
    {86, "Ampere", 11010},
    {87, "Ampere", 11040, .is_tegra = true},
    {88, "Ampere", 13000, .is_tegra = true},
    {89, "Ada", 11080},
    {90, "Hopper", 11080},
    {100, "Blackwell", 12080},
    {101, "Blackwell", 12080, 12090, .is_tegra = true},
    {103, "Blackwell", 12090},
    {110, "Blackwell", 13000, .is_tegra = true},
    {120, "Blackwell", 12080},
    {121, "Blackwell", 12090},
};

// The newest PTX that each release reads, and the Linux driver that came with it. 12.7 was only a driver.
static const struct release {
    int cuda, ptx;
    const char *driver;
} releases[] = {
    {7000, 42, "346.46"},     {7050, 43, "352.31"},     {8000, 50, "367.48"},     {9000, 60, "384.81"},
    {9010, 61, "390.46"},     {9020, 62, "396.26"},     {10000, 63, "410.48"},    {10010, 64, "418.39"},
    {10020, 65, "440.33"},    {11000, 70, "450.80.02"}, {11010, 71, "455.23"},    {11020, 72, "460.27.03"},
    {11030, 73, "465.19.01"}, {11040, 74, "470.42.01"}, {11050, 75, "495.29.05"}, {11060, 76, "510.39.01"},
    {11070, 77, "515.43.04"}, {11080, 78, "520.61.05"}, {12000, 80, "525.60.13"}, {12010, 81, "530.30.02"},
    {12020, 82, "535.54.03"}, {12030, 83, "545.23.06"}, {12040, 84, "550.54.14"}, {12050, 85, "555.42.02"},
    {12060, 85, "560.28.03"}, {12070, 86, "565.57.01"}, {12080, 87, "570.26"},    {12090, 88, "575.51.03"},
    {13000, 90, "580.65.06"}, {13010, 91, "590.44.01"}, {13020, 92, "595.45.04"}, {13030, 93, "610.43.02"},
};

struct short_text target_name(struct target target) {
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%s_%d%.1s", target.is_ptx ? "compute" : "sm", target.sm,
             &target.suffix);
    return name;
}

bool target_parse(const char *name, struct target *target) {
    *target = (struct target){.is_ptx = strncmp(name, "compute_", 8) == 0};
    if (!target->is_ptx && strncmp(name, "sm_", 3) != 0)
        return false;
    char *suffix;
    long sm = strtol(strchr(name, '_') + 1, &suffix, 10);
    target->sm = (int)sm;
    target->suffix = *suffix;
    return sm >= 10 && sm < 1000 && (!*suffix || (strchr("af", *suffix) && !suffix[1]));
}

const struct architecture *architecture_of(int sm) {
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].sm == sm)
            return &architectures[i];
    return NULL;
}

static bool is_tegra(int sm) {
    return architecture_of(sm) && architecture_of(sm)->is_tegra;
}

bool target_runs_on(struct target target, int sm) {
    if (target.sm == sm)
        return true;
    if (target.sm > sm || target.suffix == 'a')
        return false;
    if (target.is_ptx && !target.suffix)
        return true;
    // Machine code, and a family's PTX, carry over to the later GPUs of one major version, Tegra apart.
    return target.sm / 10 == sm / 10 && !is_tegra(target.sm) && !is_tegra(sm);
}

bool gpu_parse(const char *text, int *sm) {
    unsigned major, minor;
    int length = 0;
    if (sscanf(text, "%2u.%1u%n", &major, &minor, &length) == 2 && !text[length]) {
        *sm = (int)(major * 10 + minor);
        return major >= 1 && major < 100;
    }
    AUTO_FREE char *name = xasprintf("%s%s", isdigit((unsigned char)*text) ? "sm_" : "", text);
    struct target target;
    bool is_valid = target_parse(name, &target);
    *sm = target.sm;
    return is_valid;
}

bool cuda_version_parse(const char *text, int *version) {
    char *rest;
    long major = strtol(text, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, &rest, 10) : 0;
    if (*rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (*rest || major < 1 || major > 99 || minor < 0 || minor > 99)
        return false;
    *version = (int)(major * 1000 + minor * 10);
    return true;
}

struct short_text cuda_version_name(int version) {
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%d.%d", version / 1000, version % 1000 / 10);
    return name;
}

int cuda_for_runtime(int runtime_version) {
    // From CUDA 11 on, any driver of the same major version will do.
    return runtime_version < 11000 ? runtime_version : runtime_version / 1000 * 1000;
}

int cuda_for_ptx(int ptx_version) {
    if (ptx_version < releases[0].ptx)
        return 0;
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].ptx >= ptx_version)
            return releases[i].cuda;
    return releases[COUNT_OF(releases) - 1].cuda + 10;
}

struct short_text driver_for_cuda(int version) {
    struct short_text name;
    snprintf(name.text, sizeof name.text, "a driver for CUDA %.8s or newer", cuda_version_name(version).text);
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].cuda == version)
            snprintf(name.text, sizeof name.text, "driver %s or newer", releases[i].driver);
    return name;
}
