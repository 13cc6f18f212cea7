#include "emulator/quantity.h"
