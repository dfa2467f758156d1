/* A plugin that uses the library, as an MPI component would. */
#include "expect.h"

void plugin_work(void) { churn(); }
