-- Note that the job has ended badly, unless it has been deleted or taken up again since.
local id, finished = unpack(plain('HMGET', 'job', 'id', 'finished'))
if id == ARGV[2] and finished then
  plain('HSET', 'job', 'bad verdict', 1)
end
return 0
