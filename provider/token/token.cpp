#include "provider/token/token.h"
