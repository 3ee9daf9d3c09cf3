// A server that was built against an old glibc, as conda-forge's are, includes this header. glibc has since dropped it.
#pragma once

#include <locale.h>
