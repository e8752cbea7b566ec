import { analyse } from './analysis.ts';
import { serve } from './serve.ts';

serve(analyse);
