// This process's place in a parallel job. Inline, since the agent and the shim use it too.
#pragma once

#include <stdlib.h>

// The variables that a launcher sets: the rank, the count of ranks, and a name for the job.
struct launcher {
    const char *rank, *size, *job;
};

static inline int number_from_environment(const char *name) {
    const char *value = getenv(name);
    return value && *value >= '0' && *value <= '9' ? (int)strtol(value, NULL, 10) : -1;
}

// torchrun, Open MPI, PMIx, MPICH, MVAPICH or Slurm, the innermost first. With none, the last.
static inline struct launcher launcher_from_environment(void) {
    static const struct launcher launchers[] = {
        {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
        {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", "PMIX_NAMESPACE"},
        {"PMI_RANK", "PMI_SIZE", "PMI_JOBID"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MPIRUN_ID"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"}};
    size_t index = 0;
    while (index + 1 < sizeof launchers / sizeof *launchers &&
           number_from_environment(launchers[index].rank) < 0)
        index++;
    return launchers[index];
}

// Each is -1 if it is not known.
static inline int rank_from_environment(void) {
    return number_from_environment(launcher_from_environment().rank);
}

static inline int job_size_from_environment(void) {
    return number_from_environment(launcher_from_environment().size);
}

// Slurm lists the hosts' counts, as "4(x2),3", and the first stands for all.
static inline int ranks_on_this_host(void) {
    static const char *const names[] = {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                        "MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"};
    int count = -1;
    for (size_t i = 0; count < 0 && i < sizeof names / sizeof *names; i++)
        count = number_from_environment(names[i]);
    return count;
}
