#include "provider/interface/dual_step.h"
#include "provider/token/token.h"
