// A segment that is linked far above the rest, so that the libraries are loaded inside the program's span.
// Small ones land in the same way inside the loader of RHEL 8, whose segments are 2 MiB apart.
__asm__(".pushsection .far, \"aw\"\n.byte 1\n.popsection");
