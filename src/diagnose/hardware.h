// Program or hardware: what the kernel log and NVML said about the GPUs that a failed process used.
#pragma once

#include "capture/capture.h"
#include "findings/finding.h"

// Hardware errors that the driver logged during the run. They come before all other findings.
void diagnose_xids(const struct capture *capture, struct findings *findings);
// Whether the driver timed out switching contexts, which ends a faulted one before its dump is written.
bool dump_was_forestalled(const struct capture *capture);
// Signs of a sick card that may be older than the run. They are warnings.
void diagnose_health(const struct capture *capture, struct findings *findings);
