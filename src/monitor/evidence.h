// What the monitor holds of one CUDA process, and how that becomes findings and a stored capture.
#pragma once

#include "capture/capture.h"
#include "findings/finding.h"
#include "symbols/gpu_fault.h"
#include "symbols/lookups.h"

#include <sys/types.h>

struct evidence {
    pid_t pid;    // as the monitor numbers it
    double began; // a value of seconds_now()
    bool is_alive;
    struct recording *recording;
    int dump;
    bool has_fault, has_read_dump;
    struct gpu_fault fault;
    struct findings findings;   // of the latest examination
    struct findings overruns;   // see overruns.h
    struct findings violations; // see checks.h
    bool is_reported, was_noticed;
    char *capture_path;
};

// Takes over both descriptors. False if they are not what an agent of this release sends.
bool evidence_init(struct evidence *evidence, pid_t pid, int memory, int dump);
void evidence_deinit(struct evidence *evidence);

// Makes a capture of the recording as it is now, which looks things up in the process's files.
void evidence_capture(const struct evidence *evidence, struct capture *capture, struct file_lookups *lookups);

// NULL if there is no dump that can be read.
const struct gpu_fault *evidence_fault(struct evidence *evidence);

// It holds more than any other, so none may replace it.
static inline bool evidence_has_fault_capture(const struct evidence *evidence) {
    return evidence->is_reported && evidence->capture_path;
}

// Whether anything has happened that may be a finding.
bool evidence_shows_trouble(struct evidence *evidence);

// Diagnoses the process, prints what has not been printed yet, and keeps a capture in `folder`. With no
// finding it does nothing, unless `has_failed`.
void evidence_report(struct evidence *evidence, const char *folder, bool has_failed);
