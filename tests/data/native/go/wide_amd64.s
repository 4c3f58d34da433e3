#include "textflag.h"

TEXT ·wide(SB), NOSPLIT, $0-0
	VPADDD Y0, Y1, Y2
	VZEROUPPER
	RET
